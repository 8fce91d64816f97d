// Package hashring spreads keys over servers by consistent hashing, inside one
// process. Adding or removing one of n servers moves about 1/n of the keys.
//
// Each server has many points (virtual nodes) on a ring of 2³² points, and a key
// belongs to the first server at or clockwise from its own point. The result
// depends only on the set of servers, not on their insertion order.
//
// A [Ring] may be changed while it is in use: lookups take no lock and allocate
// nothing. [NewKetama] and [NewLibmemcached] place keys as memcached clients do,
// [Moves] lists the arcs that a change moves, and [Bounded] caps each server's load.
package hashring
