// Package cluster runs real rondo processes for tests, torture and benchmarks.
//
// A program or a TestMain that uses it goes through [Main], which builds rondo
// once and cleans up however the program ends. It works on Unix systems, and
// its network namespaces need Linux and root.
package cluster
