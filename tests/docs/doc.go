// Package docs has only tests: that the links between the Markdown pages are
// valid. The tests of cmd/rondo run the pages' examples.
package docs
