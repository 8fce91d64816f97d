// Checks that ioredis, configured for database 1, cannot reach database 0: PORT.
const assert = require('node:assert/strict');
const Redis = require('ioredis');

async function assertRejected(client) {
  await assert.rejects(client.flushdb(), /the last SELECT/);
  await assert.rejects(client.get('a'), /the last SELECT/);
  await assert.rejects(client.multi().del('a').exec(), /EXECABORT/);
}

async function main([port]) {
  const client = new Redis(`redis://127.0.0.1:${port}/1`);
  client.on('error', (error) => assert.match(error.message, /DB index is out of range/));
  await assertRejected(client);
  const firstId = await client.client('ID');
  client.disconnect(true);
  await assertRejected(client);
  assert.notEqual(await client.client('ID'), firstId);
  await client.quit();
  console.log('done');
}

main(process.argv.slice(2));
