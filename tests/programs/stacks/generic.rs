//! A method, a generic function and an inlined call.

// Debian 12's rustc is too old for std::hint::black_box.
#[inline(always)]
fn black_box(value: u64) -> u64 {
    unsafe { std::ptr::read_volatile(&value) }
}

mod shapes {
    pub struct Square(pub u64);

    impl Square {
        #[inline(never)]
        pub fn measure(&self) -> u64 {
            super::black_box(super::repeat::<u32>(self.0)) + 1
        }
    }
}

#[inline(always)]
fn spin(mut rounds: u64) -> u64 {
    while rounds > 1 {
        rounds = black_box(rounds) - 1;
    }
    rounds
}

#[inline(never)]
fn repeat<T>(rounds: u64) -> u64 {
    spin(rounds) + std::mem::size_of::<T>() as u64
}

fn main() {
    black_box(shapes::Square(black_box(1_000_000)).measure());
}
