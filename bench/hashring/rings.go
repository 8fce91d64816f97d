package main

import (
	"github.com/buraksezer/consistent"
	"github.com/cespare/xxhash/v2"
	"github.com/golang/groupcache/consistenthash"
	serialx "github.com/serialx/hashring"

	"github.com/rondo/rondo/hashring"
)

const pointsPerServer = 100

// A pass looks up every key once, and returns the total length of the results so
// that no lookup can be optimised away.
type pass func() int

// A library builds a ring and returns its pass. Each has its own loop, so that an
// indirect call is not measured with every lookup.
type library struct {
	name  string
	build func(servers, keys []string) pass
}

// libraries starts with the one that the others are compared to.
var libraries = []library{
	{"rondo/hashring", buildRondo},
	{"buraksezer/consistent", buildBuraksezer},
	{"groupcache/consistenthash", buildGroupcache},
	{"serialx/hashring", buildSerialx},
}

func buildRondo(servers, keys []string) pass {
	members := make([]hashring.Server, len(servers))
	for i, name := range servers {
		members[i].Name = name
	}
	ring, err := hashring.New(hashring.Config{VNodes: pointsPerServer}, members...)
	if err != nil {
		panic(err)
	}
	return func() (n int) {
		for _, key := range keys {
			server, _ := ring.Lookup(key)
			n += len(server)
		}
		return n
	}
}

type member string

func (m member) String() string { return string(m) }

type xxHasher struct{}

func (xxHasher) Sum64(data []byte) uint64 { return xxhash.Sum64(data) }

// buildBuraksezer gives the library its best case: keys that are already bytes,
// and few partitions, its default of 271 for every 100 servers. A lookup reads only
// the partition table, so one point a server costs it nothing, and builds sooner.
func buildBuraksezer(servers, keys []string) pass {
	members := make([]consistent.Member, len(servers))
	for i, name := range servers {
		members[i] = member(name)
	}
	ring := consistent.New(members, consistent.Config{
		PartitionCount: len(servers) * 271 / 100, ReplicationFactor: 1, Load: 1.25, Hasher: xxHasher{},
	})
	raw := make([][]byte, len(keys))
	for i, key := range keys {
		raw[i] = []byte(key)
	}
	return func() (n int) {
		for _, key := range raw {
			n += len(ring.LocateKey(key).String())
		}
		return n
	}
}

func buildGroupcache(servers, keys []string) pass {
	ring := consistenthash.New(pointsPerServer, func(data []byte) uint32 { return uint32(xxhash.Sum64(data)) })
	ring.Add(servers...)
	return func() (n int) {
		for _, key := range keys {
			n += len(ring.Get(key))
		}
		return n
	}
}

type xxKey uint64

func (k xxKey) Less(other serialx.HashKey) bool { return k < other.(xxKey) }

func buildSerialx(servers, keys []string) pass {
	weights := make(map[string]int, len(servers))
	for _, name := range servers {
		weights[name] = pointsPerServer
	}
	ring := serialx.NewWithHashAndWeights(weights, func(data []byte) serialx.HashKey { return xxKey(xxhash.Sum64(data)) })
	return func() (n int) {
		for _, key := range keys {
			server, _ := ring.GetNode(key)
			n += len(server)
		}
		return n
	}
}
