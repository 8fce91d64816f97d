package resp

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/gatewaytest"
	"github.com/rondo/rondo/internal/testutil/nodetest"
)

var seeds = flag.Int("seeds", 4, "how many seeds to compare with Valkey")

// startValkey returns a function that connects to the new server. A Unix socket needs no free port.
func startValkey(t *testing.T, flags ...string) func(*testing.T) *client {
	path, dir := testutil.RequireProgram(t, "valkey-server"), t.TempDir()
	server := exec.Command(path, append([]string{"--port", "0", "--unixsocket", "s", "--save", "", "--databases", "1"}, flags...)...)
	server.Dir = dir
	testutil.RequireNoError(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	return func(t *testing.T) *client {
		var socket net.Conn
		testutil.WaitUntilTrue(t, "Valkey to listen", func() bool {
			socket, _ = net.Dial("unix", filepath.Join(dir, "s"))
			return socket != nil
		})
		return newClient(t, socket)
	}
}

func TestRandomCommandsAgreeWithValkey(t *testing.T) {
	connect, addr := startValkey(t), serve(t, nodetest.NewRing(t, 3).Peers[1])
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			rondo, valkey := dial(t, addr), connect(t)
			for _, c := range []*client{rondo, valkey} {
				c.runScript(fmt.Sprintf("HELLO %d → …", 2+seed%2), "FLUSHALL → +OK")
			}
			g := generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
			for i := range 300 {
				compareReplies(t, rondo, valkey, g.generatePipeline())
				if i%5 == 0 {
					keyCount := rondo.do("DBSIZE")
					valkey.do(append([]string{"EXISTS"}, placeholderValues["key"]...)...) // it counts an expired key until that is accessed
					testutil.AssertEqual(t, "DBSIZE", keyCount, valkey.do("DBSIZE"))
				}
			}
		})
	}
}

// Each transaction starts by incrementing or reading a sequence number, which gives the order to replay them in.
func TestConcurrentClientsAgreeWithValkey(t *testing.T) {
	const clientCount, roundCount = 6, 40
	type record struct {
		order    int
		commands [][]string
		reply    string
	}
	valkey, peers := startValkey(t)(t), nodetest.NewRing(t, 3).Peers
	records := make([][]record, clientCount)
	var clients sync.WaitGroup
	for index := range clientCount {
		c := dial(t, serve(t, peers[index%len(peers)]))
		// The offset keeps the TTLs of all clients distinct.
		g := generator{Rand: rand.New(rand.NewPCG(uint64(*seeds), uint64(index))), ttlCount: index * 10_000}
		clients.Go(func() {
			for range roundCount {
				first, templates := "INCR sequence", transactionTemplates
				isRead := g.IntN(3) == 0
				if isRead {
					first, templates = "GET sequence", []string{"MGET key key key", "STRLEN key", "EXISTS key key"}
				}
				commands := [][]string{{"MULTI"}, g.expand(first)}
				for range 1 + g.IntN(4) {
					commands = append(commands, g.expand(g.pick(templates)))
				}
				commands = append(commands, []string{"EXEC"})
				reply, order := c.runPipeline(commands), 0
				if _, _ = fmt.Sscanf(strings.TrimLeft(reply, "*[$:"), "%d", &order); isRead {
					order = 2*order + 1
				} else {
					order *= 2
				}
				records[index] = append(records[index], record{order, commands, reply})
			}
		})
	}
	clients.Wait()
	history := slices.Concat(records...)
	slices.SortFunc(history, func(a, b record) int { return a.order - b.order })
	for _, r := range history {
		if expected := valkey.runPipeline(r.commands); r.reply != expected {
			t.Fatalf("%q\n Rondo: %q\nValkey: %q", r.commands, r.reply, expected)
		}
	}
}

// runPipeline returns the reply to the last command.
func (c *client) runPipeline(commands [][]string) (reply string) {
	c.send(encodePipeline(commands))
	for range commands {
		reply = c.readReply()
	}
	return reply
}

func encodePipeline(commands [][]string) string {
	var raw strings.Builder
	for _, args := range commands {
		raw.WriteString(encodeRequest(args...))
	}
	return raw.String()
}

func compareReplies(t *testing.T, rondo, valkey *client, pipeline [][]string) {
	rondo.send(encodePipeline(pipeline))
	valkey.send(encodePipeline(pipeline))
	for i, args := range pipeline {
		if got, expected := rondo.readReply(), valkey.readReply(); !repliesMatch(strings.ToLower(args[0]), got, expected) {
			t.Fatalf("after %q\n%q\n Rondo: %q\nValkey: %q", pipeline[:i], args, got, expected)
		}
	}
}

func repliesMatch(name, got, expected string) bool {
	switch {
	case name == "keys" && got[0] == '*':
		words := func(reply string) []string { return slices.Sorted(strings.FieldsSeq(reply[2 : len(reply)-1])) }
		return slices.Equal(words(got), words(expected))
	case got == expected:
		return true
	case strings.HasSuffix(name, "ttl") || strings.HasSuffix(name, "expiretime"):
		// The servers read their clocks at different moments.
		a, _ := strconv.ParseInt(got[1:], 10, 64)
		b, _ := strconv.ParseInt(expected[1:], 10, 64)
		slack := int64(testutil.Timeout.Seconds())
		if name[0] == 'p' {
			slack *= 1000
		}
		return a > 0 && b > 0 && max(a-b, b-a) < slack
	default:
		return false
	}
}

// In a template, [x] is optional, a|b is a choice, and a lower-case word is a placeholder for generateArg.
var (
	transactionTemplates = []string{
		"GET key", "GET key", "STRLEN key", "TYPE key", "GETDEL key", "GETSET key value", "DELIFEQ key value",
		"SET key value", "SET key number", "SET key value option [option] [option]", "SET key value option",
		"SETNX key value", "SETEX key secs value", "PSETEX key msecs value", "GETEX key [option] [option]",
		"APPEND key value", "GETRANGE|SUBSTR key index index", "SETRANGE key offset value",
		"INCR|DECR key", "INCRBY|DECRBY key number", "INCRBYFLOAT key float",
		"EXPIRE key secs [when] [when]", "PEXPIRE key msecs [when]", "EXPIREAT key unix [when]", "PEXPIREAT key munix [when]",
		"PERSIST key", "MGET|EXISTS|TOUCH|DEL|UNLINK key [key] [key]", "MSET key value key value",
		"MSETNX key value", "MSETNX key value key value", "MSETEX 1|1|1|0|x key value [option] [option]",
		"MSETEX 2|2|2|3 key value key value [option] [option]", "RENAME|RENAMENX key key", "RENAME|RENAMENX key key",
		"COPY key key [REPLACE]", "COPY key key [replace] DB database [REPLACE]",
		"LCS key key [LEN|IDX] [IDX] [WITHMATCHLEN]", "LCS key key IDX MINMATCHLEN index", "PING [value]", "ECHO value",
	}
	otherTemplates = []string{
		"TTL|PTTL|EXPIRETIME|PEXPIRETIME key", "TTL|PTTL|EXPIRETIME|PEXPIRETIME key", "KEYS pattern",
	}
	rareTemplates = []string{"FLUSHALL|FLUSHDB [SYNC|ASYNC]", "EXEC|DISCARD|UNWATCH", "CLIENT GETNAME", "CLIENT SETNAME value"}

	placeholderValues = map[string][]string{
		"key":      {"a", "b", "ab", "b-]", "\x00\xff*", ""},
		"value":    {"", "x", "7", "-1", "1.5", "two words", "line\r\n\x00\xff", "ohmytext", "mynewtext"},
		"number":   {"0", "1", "-5", "42", "007", "+1", "-0", " 1", "", "9223372036854775807", "-9223372036854775808", "9223372036854775808"},
		"index":    {"0", "1", "3", "-1", "-2", "-100", "100", "x", "9223372036854775807", "-9223372036854775808"},
		"offset":   {"0", "1", "5", "20", "-1", "x"},
		"float":    {"1", "0.5", "-2.25", "1e3", ".5", "5.", "0x10", "inf", "-Infinity", "nan", "1e99999", "1_0", " 1", "", "-0"},
		"unix":     {"4102444800", "4102444801", "4202444800", "1", "0", "-1", "x", "9223372036854775807"},
		"munix":    {"4102444800000", "4102444800499", "4102444800500", "1", "0", "-1", "x"},
		"database": {"0", "0", "0", "1", "-1", "x", "2147483648"},
		"when":     {"NX", "xx", "GT", "LT"},
		"option":   {"NX", "xx", "XX", "GET", "GET", "KEEPTTL", "PERSIST", "IFEQ value", "EX secs", "PX msecs", "EXAT unix", "PXAT munix"},
		"pattern":  {"*", "a*", "?", "*b", "[ab]", "[^a]*", "[b-a]?", `*\*`, `b[\-]]`, "a[b", "*?*?", "ab"},
	}
)

func init() {
	if runtime.GOARCH == "amd64" { // Valkey's rounding depends on the processor
		placeholderValues["float"] = append(placeholderValues["float"], "0.1", "0.2", "-1e-20", "3.14159", "1e30")
	} else {
		placeholderValues["float"] = []string{"1", "0.5", "x"}
		placeholderValues["number"] = placeholderValues["number"][:9]
	}
}

type generator struct {
	*rand.Rand
	ttlCount int
}

func (g *generator) pick(from []string) string { return from[g.IntN(len(from))] }

func (g *generator) generatePipeline() (commands [][]string) {
	for range 1 + g.IntN(16) {
		switch n := g.IntN(100); {
		case n < 2:
			commands = append(commands, g.generateCommand(rareTemplates))
		case n < 14:
			commands = append(commands, g.generateTransaction()...)
		case n < 30:
			commands = append(commands, g.generateCommand(otherTemplates))
		default:
			commands = append(commands, g.generateCommand(transactionTemplates))
		}
	}
	return commands
}

func (g *generator) generateTransaction() (commands [][]string) {
	if g.IntN(2) == 0 {
		// A WATCH of an absent key may abort needlessly, so the keys exist.
		watch := g.expand("WATCH key [key] [key]")
		for _, key := range watch[1:] {
			commands = append(commands, []string{"SETNX", key, "1"})
		}
		commands = append(commands, watch, g.generateCommand(transactionTemplates))
	}
	commands = append(commands, []string{"MULTI"})
	for range g.IntN(7) {
		commands = append(commands, g.generateCommand(transactionTemplates))
	}
	return append(commands, g.expand("EXEC|EXEC|EXEC|DISCARD"))
}

func (g *generator) generateCommand(templates []string) []string {
	args := g.expand(g.pick(templates))
	switch n := g.IntN(40); {
	case n == 0 && len(args) > 1:
		return args[:len(args)-1]
	case n == 1:
		return append(args, "junk")
	case n == 2:
		args[0] = strings.ToLower(args[0])
	}
	return args
}

func (g *generator) expand(template string) (args []string) {
	for part := range strings.FieldsSeq(template) {
		if part[0] == '[' && g.IntN(2) == 0 {
			continue
		}
		part = g.pick(strings.Split(strings.Trim(part, "[]"), "|"))
		if part == "option" {
			args = append(args, g.expand(g.pick(placeholderValues[part]))...)
		} else {
			args = append(args, g.generateArg(part))
		}
	}
	return args
}

func (g *generator) generateArg(kind string) string {
	switch {
	case (kind == "secs" || kind == "msecs") && g.IntN(4) == 0:
		return g.pick([]string{"0", "-1", "x", "9223372036854775807"})
	case kind == "secs" || kind == "msecs":
		// TTLs are long and distinct, so that no comparison depends on the clock.
		g.ttlCount++
		span := (1 + g.ttlCount*7919%100003) * 1000
		if g.IntN(8) == 0 {
			span += 1e10 // more than a time.Duration holds
		}
		return strconv.Itoa(span) + map[string]string{"msecs": "000"}[kind]
	case placeholderValues[kind] != nil:
		return g.pick(placeholderValues[kind])
	default:
		return kind
	}
}

// Each conversation uses its own connection, and is compared until that is closed.
func TestConversationsAgreeWithValkey(t *testing.T) {
	connect := startValkey(t, "--requirepass", "secret")
	addr := gatewaytest.Serve(t, NewServer(nodetest.StartPeer(t), Config{Password: "secret"}), listen(t))
	const login = "AUTH secret\n"
	identity := regexp.MustCompile(`\$server .* (\$proto :\d) \$id :\d+(.*)\$modules .*`)
	for _, conversation := range []string{
		"GET a\nGET\nNOSUCH\nAUTH\nMULTI\nPING\nAUTH wrong\nAUTH other secret\nAUTH a b c\nHELLO 3\nHELLO 3 AUTH default wrong\nGET a\n",
		"HELLO 3 AUTH default secret SETNAME me\nGET a\nCLIENT GETNAME\nHELLO\nRESET\nGET a\nAUTH default secret\nGET a\nCLIENT GETNAME\n",
		login + "AUTH wrong\nPING\nHELLO 4\nHELLO x\nHELLO 2 junk\nHELLO 2\nCLIENT SETINFO x y\nCLIENT SETINFO lib-ver 'a b'\nCLIENT ID 1\n",
		login + "\n\r\n*0\r\n*-1\r\n  ECHO   \"a\\x41\\n\\\"\\xZ\"\r\nECHO 'it\\'s \\n'\nECHO \"\"\nECHO a\"b c\"\nECHO \"a\"b\n",
		login + "MULTI\nMULTI\nEXEC\nMULTI\nWATCH a\nEXEC\nMULTI\nEXEC x\nEXEC\nMULTI\nUNWATCH\nEXEC\n",
		login + "SELECT 1\nSELECT -1\nSELECT x\nSELECT 007\nSELECT 9223372036854775807\nSELECT\nSELECT 0\nGET a\nMULTI\nSELECT 0\nEXEC\n",
		login + "SCAN x\nSCAN 0 COUNT 0\nSCAN 0 COUNT x\nSCAN 0 MATCH\nSCAN 0 TYPE x\nSCAN 0 TYPE hash\nSCAN 0\nCONFIG GET\nCONFIG GET datab*\n",
		login + "SET t v PXAT 4102444800499\nPEXPIRETIME t\nEXPIRETIME t\nPEXPIREAT t 4102444800500\nEXPIRETIME t\nSET t v EX 1 GET EX x\nDEL t\n",
		login + "PING\nECHO \"open\n", login + "*x\r\n", login + "*1\r\n:1\r\n", login + "*1\r\n$-1\r\n",
		login + "*1\r\n$536870913\r\n", login + "*1\r\n$4\r\nPINGxx", "*11\r\n", "*1\r\n$16385\r\n",
	} {
		rondo, valkey := dial(t, addr), connect(t)
		rondo.send(conversation + "QUIT\r\n")
		valkey.send(conversation + "QUIT\r\n")
		for i, expected := 0, ""; expected != "closed"; i++ {
			expected = identity.ReplaceAllString(valkey.readReply(), "$1$2")
			if got := identity.ReplaceAllString(rondo.readReply(), "$1$2"); got != expected {
				t.Errorf("%q, reply %d:\n Rondo: %q\nValkey: %q", conversation, i, got, expected)
				break
			}
		}
	}
}

func TestCommandInfoAgreesWithValkey(t *testing.T) {
	rondo, valkey := dial(t, serve(t, &fakeRing{})), startValkey(t)(t)
	// The name, the arity, the flags and the key range.
	pattern := regexp.MustCompile(`^\*\[\*\[(\S+ \S+) \*\[([^]]*)] (\S+ \S+ \S+)`)
	describeCommand := func(c *client, name string) string {
		reply := c.do("COMMAND", "INFO", name)
		fields := pattern.FindStringSubmatch(reply)
		if fields == nil {
			t.Fatalf("COMMAND INFO %s returned %q", name, reply)
		}
		flags := regexp.MustCompile(`\b(readonly|write|no_auth|movablekeys)\b`).FindAllString(fields[2], -1)
		return fmt.Sprint(fields[1], flags, fields[3])
	}
	for name := range commands {
		testutil.AssertEqual(t, "COMMAND INFO "+name, describeCommand(rondo, name), describeCommand(valkey, name))
	}
}
