// Drives the gateway with ioredis on its default settings: PORT PASSWORD.
const assert = require('node:assert/strict');
const Redis = require('ioredis');

async function main([port, password]) {
  const r = new Redis({ host: '127.0.0.1', port: Number(port), password });
  const bytes = Buffer.from([0, 255, 13, 10]);
  assert.equal(await r.set('a', bytes, 'EX', 3600), 'OK');
  assert.deepEqual(await r.getBuffer('a'), bytes);
  assert.equal(await r.get('none'), null);
  await assert.rejects(r.lpush('list', 'v'), /not supported/);

  const pipeline = r.pipeline();
  for (let i = 0; i < 300; i++) pipeline.set(`many:${i}`, i);
  assert.deepEqual((await pipeline.get('many:299').exec()).at(-1), [null, '299']);
  let found = 0;
  for await (const keys of r.scanStream({ match: 'many:*' })) found += keys.length;
  assert.equal(found, 300);

  assert.deepEqual(await r.multi().incr('n').expire('n', 3600).exec(), [[null, 1], [null, 1]]);
  await r.watch('n');
  await r.incr('n');
  assert.equal(await r.multi().del('n').exec(), null);
  assert.deepEqual(await r.multi().rename('n', 'm').del('a').exec(), [[null, 'OK'], [null, 1]]);
  assert.deepEqual(await r.mget('n', 'm', 'a'), [null, '2', null]);
  await r.quit();
  console.log('done');
}

main(process.argv.slice(2));
