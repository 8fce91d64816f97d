package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rondo/rondo/keyspace"
)

// shortIDLength is the number of ID characters shown on a terminal. Other outputs get the full ID.
const shortIDLength = 8

// formatPeer abbreviates a peer ID to its suffix on a terminal, as all IDs share a prefix.
func (s style) formatPeer(id keyspace.PeerID) string {
	text := id.String()
	if !s.terminal || len(text) <= shortIDLength {
		return text
	}
	return "…" + text[len(text)-shortIDLength:]
}

func (s style) formatPeers(ids []keyspace.PeerID) string {
	return joinFormatted(ids, ", ", s.formatPeer)
}

// formatPoint abbreviates a point to its most significant digits on a terminal.
func (s style) formatPoint(point keyspace.Point) string {
	if s.terminal {
		return point.String()[:shortIDLength]
	}
	return point.String()
}

// formatValue returns the exact bytes, or escapes them for a terminal.
func (s style) formatValue(value []byte) string {
	if !s.terminal {
		return string(value)
	}
	return escapeUnprintable(strings.TrimSuffix(string(value), "\n")) + "\n"
}

// formatKey quotes a key that contains a line break or, on a terminal, is empty or unprintable.
func (s style) formatKey(key string) string {
	if strings.ContainsAny(key, "\r\n") || s.terminal && (key == "" || escapeUnprintable(key) != key) {
		return strconv.Quote(key)
	}
	return key
}

func joinFormatted[T any](items []T, separator string, format func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = format(item)
	}
	return strings.Join(texts, separator)
}

// formatCount returns "1 key" or "2,000 keys".
func formatCount[T int | int64](count T, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(count)) + " " + noun
}

func formatBytes(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func formatPercent(fraction float64) string { return fmt.Sprintf("%.1f%%", 100*fraction) }

func trimPeerID(addr string) string {
	addr, _, _ = strings.Cut(addr, "/p2p/")
	return addr
}
