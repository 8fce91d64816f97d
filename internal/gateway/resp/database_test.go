package resp

import (
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil/gatewaytest"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

const selectFailedReply = "-ERR the last SELECT on this connection failed…"

// listDataRequests returns an inline request for each command that needs the ring.
func listDataRequests() []string {
	requests := []string{"watch 1"}
	for name, cmd := range commands {
		if cmd.flags&(flagRead|flagWrite) != 0 {
			requests = append(requests, name+strings.Repeat(" 1", max(cmd.arity, -cmd.arity)-1))
		}
	}
	return requests
}

func TestFailedSelectBlocksEveryDataCommand(t *testing.T) {
	ring := newForbiddenRing(t)
	addr := gatewaytest.Serve(t, NewServer(ring, Config{Password: "secret"}), listen(t))
	const login = "AUTH secret → +OK"
	for name, steps := range map[string][]string{
		"other index":   {login, "SELECT 1 → -ERR DB index is out of range"},
		"not a number":  {login, "SELECT x → -ERR value is not…"},
		"arity":         {login, "SELECT → -ERR wrong number…"},
		"before AUTH":   {"SELECT 1 → -NOAUTH…", login, "HELLO 3 → %…"},
		"inside MULTI":  {login, "MULTI → +OK", "SET a 1 → +QUEUED", "SELECT 1 → -ERR DB…", "DEL a → " + selectFailedReply, "EXEC → -EXECABORT…"},
		"discarded fix": {login, "SELECT 1 → -ERR…", "MULTI → +OK", "SELECT 0 → +QUEUED", "DISCARD → +OK"},
		"aborted fix":   {login, "SELECT 1 → -ERR…", "WATCH a → -ERR…", "MULTI → +OK", "SELECT 0 → +QUEUED", "EXEC → null*"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, request := range listDataRequests() {
				steps = append(steps, request+" → "+selectFailedReply)
			}
			dial(t, addr).runScript(append(steps, "PING → +PONG")...)
		})
	}
	t.Run("oversized index", func(t *testing.T) {
		c := dial(t, addr)
		c.runScript(login)
		c.send(encodeRequest("SELECT", strings.Repeat("1", node.MaxValueSize+1)))
		c.expect("-ERR request is too large…")
		c.runScript("DEL a → " + selectFailedReply)
	})
}

func TestSelectZeroOrResetRestoresAccess(t *testing.T) {
	dial(t, serve(t, nodetest.StartPeer(t))).runScript(
		"SET a 1 → +OK", "SELECT 1 → -ERR…", "FLUSHDB → "+selectFailedReply, "SELECT 0 → +OK", "GET a → $1",
		"SELECT 1 → -ERR…", "RESET → +RESET", "GET a → $1",
		"WATCH a → +OK", "SELECT 1 → -ERR…", "MULTI → +OK", "EXEC → "+selectFailedReply,
		"MULTI → +OK", "SELECT 0 → +QUEUED", "INCR a → +QUEUED", "EXEC → *[+OK :2]", "GET a → $2",
		"MOVE a 1 → -ERR unknown…", "COPY a b DB 1 → -ERR DB index is out of range", "SWAPDB 0 1 → -ERR unknown…", "FLUSHDB 1 → -ERR syntax…", "DBSIZE → :1",
	)
}

func TestRejectedWatchAbortsTransaction(t *testing.T) {
	c := dial(t, serve(t, nodetest.StartPeer(t)))
	c.send(encodeRequest("WATCH", "a", strings.Repeat("k", node.MaxKeySize+1)))
	c.expect("-ERR key is too large…")
	c.runScript("MULTI → +OK", "SET a 1 → +QUEUED", "EXEC → null*", "EXISTS a → :0")
}

func TestClientsOfAnotherDatabaseCannotChangeDatabaseZero(t *testing.T) {
	port := servePort(t, "")
	c := dial(t, "127.0.0.1:"+port)
	c.runScript("SET a original → +OK")
	// "1 quit" goes to the server, where plain "quit" would exit valkey-cli. The pings make it reconnect.
	output := runProgram(t, "flushdb\n1 quit\nping\nping\nflushdb\n", "valkey-cli", "-h", "127.0.0.1", "-p", port, "-n", "1")
	if strings.Count(output, "the last SELECT") != 2 {
		t.Errorf("valkey-cli printed %q, expected two rejections", output)
	}
	if output := runProgram(t, "", "node-with-redis", "testdata/ioredis-select.js", port); output != "done\n" {
		t.Error(output)
	}
	c.runScript("GET a → $original")
}
