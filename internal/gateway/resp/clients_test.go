package resp

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/gatewaytest"
	"github.com/rondo/rondo/internal/testutil/nodetest"
)

func runProgram(t *testing.T, input, name string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testutil.Timeout)
	defer cancel()
	command := exec.CommandContext(ctx, testutil.RequireProgram(t, name), args...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, output)
	}
	return string(output)
}

func servePort(t *testing.T, password string) string {
	_, port, err := net.SplitHostPort(gatewaytest.Serve(t, NewServer(nodetest.StartPeer(t), Config{Password: password}), listen(t)))
	testutil.RequireNoError(t, err)
	return port
}

func TestClientLibraries(t *testing.T) {
	for name, command := range map[string][]string{
		"go-redis":      {"go-redis-client"},
		"node-redis":    {"node-with-redis", "testdata/node-redis.js"},
		"ioredis":       {"node-with-redis", "testdata/ioredis.js"},
		"python3-redis": {"python3-with-redis", "testdata/python-redis.py"},
	} {
		for _, password := range []string{"", "secret"} {
			t.Run(name+"/password="+password, func(t *testing.T) {
				args := slices.Concat(command[1:], []string{servePort(t, password), password})
				if output := runProgram(t, "", command[0], args...); output != "done\n" {
					t.Fatal(output)
				}
			})
		}
	}
}

func TestValkeyCLI(t *testing.T) {
	port := servePort(t, "secret")
	expectOutput := func(expected, input string, args ...string) string {
		t.Helper()
		output := runProgram(t, input, "valkey-cli", append([]string{"-h", "127.0.0.1", "-p", port, "-a", "secret", "--no-auth-warning"}, args...)...)
		if !strings.Contains(output, expected) {
			t.Fatalf("valkey-cli %v printed %q, expected %q", args, output, expected)
		}
		return output
	}
	expectOutput("OK\n", "", "set", "greeting", "hello")
	expectOutput("hello\n", "", "-3", "get", "greeting")
	expectOutput("OK\nQUEUED\n1\n", "multi\nincr n\nexec\n")

	var load strings.Builder
	var keys []string
	for i := range 2000 {
		keys = append(keys, fmt.Sprintf("many:%04d", i))
		load.WriteString(encodeRequest("SET", keys[i], "v"))
	}
	expectOutput("errors: 0, replies: 2001", load.String()+"\r\nSET inline 1\n", "--pipe")
	listed := slices.Sorted(strings.FieldsSeq(expectOutput("many:", "", "--scan", "--pattern", "many:*")))
	if !slices.Equal(listed, keys) {
		t.Fatalf("--scan listed %d keys, expected each of %d once", len(listed), len(keys))
	}
	expectOutput("2003\n", "", "dbsize")
}
