'use strict';
// node_apps.js tsc|http SECONDS TYPESCRIPT PROFILE: warms up, stops itself for a profiler to attach,
// and then works under V8's own profiler, whose result goes to the file PROFILE.
const childProcess = require('child_process');
const fs = require('fs');
const http = require('http');
const inspector = require('inspector');
const path = require('path');

const [app, seconds, typescript, output] = process.argv.slice(2);
const CONNECTIONS = 16;

/** @type {(milliseconds: number) => Promise<void>} */
async function compile(milliseconds) {
  const ts = require(typescript);
  for (const end = Date.now() + milliseconds; Date.now() < end;) {
    const program = ts.createProgram([path.join(typescript, 'lib/typescript.d.ts')],
      { noEmit: true, strict: true, types: [], target: ts.ScriptTarget.ES2022 });
    ts.getPreEmitDiagnostics(program);
  }
}

/** @type {(request: http.IncomingMessage, response: http.ServerResponse) => void} */
function answer(request, response) {
  const count = Number(new URL(request.url, 'http://localhost').searchParams.get('count'));
  const items = Array.from({ length: count }, (_, id) => ({ id, price: id * 7919 % 100 }));
  items.sort((a, b) => a.price - b.price);
  response.setHeader('Content-Type', 'application/json');
  response.end(JSON.stringify(items));
}

/** @type {(milliseconds: number) => Promise<void>} */
async function serve(milliseconds) {
  const server = http.createServer(answer);
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const client = childProcess.spawn(process.execPath,
    ['--title=client', __filename, 'client', String(milliseconds / 1000), String(server.address().port)]);
  await new Promise((resolve) => client.on('exit', resolve));
  server.close();
}

/** @type {(port: string) => void} */
function load(port) {
  const agent = new http.Agent({ keepAlive: true });
  const ask = () => http.get(`http://127.0.0.1:${port}/items?count=40`, { agent },
    (response) => response.resume().on('end', ask));
  for (let i = 0; i < CONNECTIONS; i++) ask();
  setTimeout(() => process.exit(), 1000 * Number(seconds));
}

async function main() {
  const work = app === 'tsc' ? compile : serve;
  const session = new inspector.Session();
  await work(500 * Number(seconds));
  session.connect();
  session.post('Profiler.enable');
  session.post('Profiler.start');
  process.kill(process.pid, 'SIGSTOP');
  await work(1000 * Number(seconds));
  session.post('Profiler.stop', (_, { profile }) => fs.writeFileSync(output, JSON.stringify(profile)));
}

if (app === 'client') load(typescript);
else main();
