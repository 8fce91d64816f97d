"""Drives the gateway with redis-py on its default settings: PORT PASSWORD."""

import sys
import unittest

import redis

raises = unittest.TestCase().assertRaisesRegex
r = redis.Redis(host="127.0.0.1", port=int(sys.argv[1]), password=sys.argv[2] or None)

assert r.set("a", b"\x00\xff\r\n", ex=3600)
assert r.mget("a", "none") == [b"\x00\xff\r\n", None]
assert r.incrbyfloat("f", 0.1) == 0.1 and r.incrbyfloat("f", 0.2) == 0.3
assert r.info()["loading"] == 0
with raises(redis.ResponseError, "not supported"):
    r.sadd("set", "v")

pipe = r.pipeline(transaction=False)
for i in range(300):
    pipe.set(f"many:{i}", i)
assert pipe.get("many:299").execute()[-1] == b"299"
assert len(list(r.scan_iter("many:*"))) == 300

assert r.pipeline().incr("n").expire("n", 3600).execute() == [1, True]
with r.pipeline() as pipe, raises(redis.WatchError, "changed"):
    pipe.watch("n")
    r.incr("n")
    pipe.multi()
    pipe.delete("n").execute()
assert r.pipeline().rename("n", "m").delete("a").execute() == [True, 1]
assert r.mget("n", "m", "a") == [None, b"2", None]

# The calls of Django's set_many. The default pipeline is a transaction.
values = {f"cache:{i}": i for i in range(100)}
pipe = r.pipeline().mset(values)
for key in values:
    pipe.expire(key, 3600)
assert pipe.execute() == [True] * 101
assert r.ttl("cache:99") > 3000
print("done")
