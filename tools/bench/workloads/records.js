// The JIT, the garbage collector, regular expressions, JSON, zlib and OpenSSL.
const crypto = require("crypto");
const zlib = require("zlib");

/**
 * @param {number} id
 * @returns {{id: number, name: string}}
 */
function record(id) {
  return { id, name: `user${((id * 7919) % 20011).toString(16)}` };
}

for (let round = 0; round < 20 * Number(process.argv[2]); round++) {
  const text = JSON.stringify([...Array(20000).keys()].map(record));
  const names = JSON.parse(text).map(Object.values).sort();
  const digest = crypto.createHash("sha256").update(zlib.gzipSync(text)).digest("hex");
  console.log(names[0], text.split(/user\d+/).length, digest);
}
