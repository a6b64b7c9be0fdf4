//! Threads, a channel and a panic that is caught.
use std::{collections::BTreeSet, sync::mpsc, thread};

fn main() {
    let (sender, receiver) = mpsc::channel();
    for seed in 1..4u64 {
        let sender = sender.clone();
        thread::spawn(move || sender.send((0..seed * 1000).sum::<u64>()));
    }
    drop(sender);
    println!("{:?}", receiver.iter().collect::<BTreeSet<_>>());
    std::panic::set_hook(Box::new(|_| ()));
    println!("{}", thread::spawn(|| panic!()).join().is_err());
}
