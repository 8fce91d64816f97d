package store

import (
	"strings"

	"github.com/rondo/rondo/keyspace"
)

// A Namespace is an independent set of keys. Those below DatabaseCount are the Redis databases, and
// the higher ones are reserved for the ring's own records.
type Namespace uint8

// DatabaseCount is the number of namespaces that clients can use.
const DatabaseCount = 16

// A qualified key is escapePrefix, the namespace, and the user's key. Neither byte of the prefix
// occurs in UTF-8, so only binary keys ever need escaping.
const (
	escapePrefix  = "\xff\xc0"
	qualifierSize = len(escapePrefix) + 1
)

// QualifyKey returns the stored form of key in namespace, which is what Entry.Key holds. In
// namespace 0 that is key itself, unless key starts with the escape prefix.
func QualifyKey(namespace Namespace, key string) string {
	if namespace == 0 && !strings.HasPrefix(key, escapePrefix) {
		return key
	}
	return escapePrefix + string([]byte{byte(namespace)}) + key
}

// SplitKey is the inverse of QualifyKey. It does not allocate.
func SplitKey(stored string) (Namespace, string) {
	if len(stored) < qualifierSize || stored[:len(escapePrefix)] != escapePrefix {
		return 0, stored
	}
	return Namespace(stored[len(escapePrefix)]), stored[qualifierSize:]
}

// PointOf returns the point of a stored key. In namespace 0 it is the point of the user's key.
// Elsewhere the namespace is hashed too, so that the values of one name do not share a point.
func PointOf(stored string) keyspace.Point {
	if namespace, key := SplitKey(stored); namespace == 0 {
		return keyspace.PointOf(key)
	}
	return keyspace.PointOf(stored)
}
