// Package architecture has tests that enforce the direction of imports and the determinism of the protocol core.
package architecture
