// Package e2e has only tests, which run real rondo processes. Those that need
// network namespaces are skipped without root, except when CI=true.
package e2e
