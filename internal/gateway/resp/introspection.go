package resp

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rondo/rondo/node"
)

// redisVersion is the version that Valkey reports too. Clients detect features by it.
const redisVersion = "7.2.4"

// handleInfo never queries the ring, so that clients can connect while the ring is unavailable.
func (c *conn) handleInfo(args [][]byte) error {
	s := c.server
	s.mu.Lock()
	open, accepted := len(s.sockets), s.accepted
	s.mu.Unlock()
	loading := "loading:1"
	if s.attached.Load() {
		loading = "loading:0"
	}
	var text []string
	for _, section := range [][]string{
		{"Server", "redis_version:" + redisVersion, "server_name:rondo", "redis_mode:standalone",
			fmt.Sprint("uptime_in_seconds:", int64(time.Since(s.started).Seconds()))},
		{"Clients", fmt.Sprint("connected_clients:", open), fmt.Sprint("maxclients:", s.admission.GatewayLimit())},
		{"Memory", "maxmemory_policy:noeviction"},
		{"Persistence", loading},
		{"Stats", fmt.Sprint("total_connections_received:", accepted)},
		{"Replication", "role:master", "connected_slaves:0"},
		{"Cluster", "cluster_enabled:0"},
	} {
		if len(args) == 1 || slices.ContainsFunc(args[1:], func(arg []byte) bool {
			return matchesKeyword(arg, strings.ToLower(section[0])) || matchesKeyword(arg, "all") || matchesKeyword(arg, "default") || matchesKeyword(arg, "everything")
		}) {
			text = append(text, "# "+strings.Join(section, "\r\n")+"\r\n")
		}
	}
	c.out.writeVerbatim(strings.Join(text, "\r\n"))
	return nil
}

func (c *conn) handleConfig(args [][]byte) error {
	if !matchesKeyword(args[1], "get") {
		return newSubcommandError(args)
	} else if len(args) < 3 {
		return newArityError("config|get")
	}
	settings := map[string]string{
		"appendonly": "no", "save": "", "databases": "1", "timeout": "0", "maxmemory-policy": "noeviction",
		"maxclients": strconv.Itoa(c.server.admission.GatewayLimit()), "proto-max-bulk-len": strconv.Itoa(node.MaxValueSize),
	}
	maps.DeleteFunc(settings, func(name, _ string) bool {
		return !slices.ContainsFunc(args[2:], func(arg []byte) bool { return glob(toLower(arg)).matches(name) })
	})
	c.out.writeMapHeader(len(settings))
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		c.out.writeString(name)
		c.out.writeString(settings[name])
	}
	return nil
}

func (c *conn) handleCommand(args [][]byte) error {
	w, names := &c.out, slices.Sorted(maps.Keys(commands))
	switch {
	case len(args) == 1, len(args) == 2 && matchesKeyword(args[1], "info"):
		w.writeArrayHeader(len(names))
		for _, name := range names {
			commands[name].describe(w)
		}
	case matchesKeyword(args[1], "info"):
		w.writeArrayHeader(len(args) - 2)
		for _, name := range args[2:] {
			lookupCommand(name).describe(w)
		}
	case len(args) == 2 && matchesKeyword(args[1], "count"):
		w.writeInteger(int64(len(names)))
	case len(args) == 2 && matchesKeyword(args[1], "list"):
		w.writeStrings(names...)
	case matchesKeyword(args[1], "docs"):
		w.writeMapHeader(0)
	default:
		return newSubcommandError(args)
	}
	return nil
}

func (cmd *commandSpec) describe(w *writer) {
	if cmd == nil {
		w.writeNull()
		return
	}
	var names []string
	for bit, name := range [...]string{"readonly", "write", "no_auth"} {
		if cmd.flags&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	keys := cmd.keys
	if keys == countedPairs {
		keys, names = keyRange{}, append(names, "movablekeys")
	}
	w.writeArrayHeader(10)
	w.writeString(cmd.name)
	w.writeInteger(int64(cmd.arity))
	w.writeStrings(names...)
	for _, n := range [...]int{keys.first, keys.last, keys.step} {
		w.writeInteger(int64(n))
	}
	for range 4 { // categories, tips, key specifications and subcommands
		w.writeArrayHeader(0)
	}
}
