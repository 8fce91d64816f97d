// Drives the gateway with node-redis on its default settings: PORT PASSWORD.
const assert = require('node:assert/strict');
const { createClient, WatchError } = require('redis');

async function main([port, password]) {
  const r = await createClient({ url: `redis://127.0.0.1:${port}`, password: password || undefined }).connect();
  assert.equal(await r.set('a', 'héllo', { EX: 3600 }), 'OK');
  assert.deepEqual(await r.mGet(['a', 'none']), ['héllo', null]);
  assert.ok(await r.ttl('a') > 3000);
  assert.equal(await r.set('a', 'x', { NX: true }), null);
  await assert.rejects(r.hSet('h', 'f', 'v'), /not supported/);

  const numbers = Array.from({ length: 300 }, (_, i) => i + 1);
  assert.deepEqual(await Promise.all(numbers.map(() => r.incr('n'))), numbers);
  await Promise.all(numbers.map((i) => r.set(`many:${i}`, 'v')));
  let found = 0;
  for await (const keys of r.scanIterator({ MATCH: 'many:*' })) found += keys.length;
  assert.equal(found, 300);

  assert.deepEqual(await r.multi().incr('n').expire('n', 3600).exec(), [301, 1]);
  await r.watch('n');
  await r.incr('n');
  await assert.rejects(r.multi().del('n').exec(), WatchError);
  assert.deepEqual(await r.multi().rename('n', 'm').del('a').exec(), ['OK', 1]);
  assert.deepEqual(await r.mGet(['n', 'm', 'a']), [null, '302', null]);
  await r.close();
  console.log('done');
}

main(process.argv.slice(2));
