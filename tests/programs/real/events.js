// Optimised and deoptimised code, WebAssembly, the thread pool, a worker and a child process.
const { execFileSync } = require("child_process");
const crypto = require("crypto");
const { once } = require("events");
const fs = require("fs/promises");
const { Worker } = require("worker_threads");
const zlib = require("zlib");

function sum(points) {
    return points.reduce((total, point) => (total + point.x * point.y) % 1000003, 0);
}

// (module (func (export "add") (param i32 i32) (result i32) local.get 0 local.get 1 i32.add))
const ADDER = "0061736d0100000001070160027f7f017f030201000707010361646400000a09010700200020016a0b";

async function main() {
    const points = Array.from({ length: 100000 }, (_, index) => ({ x: index, y: index % 7 }));
    for (let round = 0; round < 50; round++) points[round].y = sum(points);
    console.log(sum([...points, { y: 0.5, x: "3" }]));

    const { instance } = await WebAssembly.instantiate(Buffer.from(ADDER, "hex"));
    console.log(instance.exports.add(40, 2));

    await fs.writeFile("points.gz", zlib.gzipSync(JSON.stringify(points)));
    console.log(crypto.createHash("sha256").update(await fs.readFile("points.gz")).digest("hex"));

    const source = "require('worker_threads').parentPort.postMessage('from the worker')";
    console.log(await once(new Worker(source, { eval: true }), "message"));
    console.log(execFileSync("echo", ["from the child"]).toString());
}

main();
