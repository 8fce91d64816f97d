//go:build unix

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/examples/internal/harness"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/node"
)

func TestMain(m *testing.M) { harness.Main(m, main) }

// A browser makes requests, until it gets an unexpected response.
type browser struct {
	ctx     context.Context
	service sessions
	err     error
}

func (b *browser) sendRequest(method, path, body string, expected int) string {
	if b.err != nil {
		return ""
	}
	response := httptest.NewRecorder()
	b.service.newHandler().ServeHTTP(response, httptest.NewRequestWithContext(b.ctx, method, path, strings.NewReader(body)))
	if response.Code != expected {
		b.err = fmt.Errorf("%s %s: %d %q, expected %d", method, path, response.Code, response.Body, expected)
	}
	return response.Body.String()
}

func (b *browser) logIn() (id string) { return b.sendRequest("POST", "/sessions", "", http.StatusOK) }

// setAndRead fails if another browser's write undoes this one.
func (b *browser) setAndRead(id, field, value string) {
	b.sendRequest("PUT", "/sessions/"+id+"/"+field, value, http.StatusOK)
	var fields map[string]string
	if text := b.sendRequest("GET", "/sessions/"+id, "", http.StatusOK); json.Unmarshal([]byte(text), &fields) != nil || fields[field] != value {
		b.err = cmp.Or(b.err, fmt.Errorf("the session is %s, expected %s in %s", text, value, field))
	}
}

func TestProgram(t *testing.T) {
	ring, address := harness.StartRing(t), testutil.FreeAddress()
	args := harness.BuildProgramCommand("-peers", ring.Addresses(), "-listen", address)
	program := exec.CommandContext(ring.Ctx, args[0], args[1:]...)
	ring.RequireNoError(program.Start())
	t.Cleanup(func() { _ = program.Wait() }) // the end of the context kills it
	ring.WaitUntil(func() error {
		response, err := http.Post("http://"+address+"/sessions", "", nil)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		id, err := io.ReadAll(response.Body)
		if err == nil {
			_, err = ring.Get(ring.Ctx, keyPrefix+string(id))
		}
		return err
	})
}

func TestSessionsSurviveRestartsAndCrash(t *testing.T) {
	ring := harness.StartRing(t)
	service := sessions{ring, time.Hour}
	first := browser{ctx: ring.Ctx, service: service}
	sharedID := first.logIn()
	ring.RequireNoError(first.err)

	ring.RunWithFaults(3, func(ctx context.Context, client, round int) error {
		b := browser{ctx: ctx, service: service}
		b.setAndRead(sharedID, strconv.Itoa(client), strconv.Itoa(round))

		ownID := b.logIn()
		b.setAndRead(ownID, "user", "ada")
		b.sendRequest("DELETE", "/sessions/"+ownID, "", http.StatusOK)
		b.sendRequest("PUT", "/sessions/"+ownID+"/user", "late", http.StatusNotFound)
		b.sendRequest("GET", "/sessions/"+ownID, "", http.StatusNotFound)
		return b.err
	})
}

func TestAccessRenewsSession(t *testing.T) {
	ring := harness.StartRing(t)
	// Each use goes through a service with a longer TTL, so that it shows without a wait.
	b := browser{ctx: ring.Ctx, service: sessions{ring, time.Hour}}
	id := b.logIn()
	assertRenewed := func() {
		t.Helper()
		item, err := ring.Get(ring.Ctx, keyPrefix+id)
		ring.RequireNoError(errors.Join(b.err, err))
		if remaining := time.Until(item.Expires); remaining > b.service.idleTimeout || remaining < b.service.idleTimeout-time.Hour/2 {
			t.Fatalf("the session has %v left, expected %v", remaining, b.service.idleTimeout)
		}
		b.service.idleTimeout += time.Hour
	}
	assertRenewed()
	b.sendRequest("PUT", "/sessions/"+id+"/user", "ada", http.StatusOK)
	assertRenewed()
	b.sendRequest("GET", "/sessions/"+id, "", http.StatusOK)
	assertRenewed()
	b.sendRequest("PUT", "/sessions/"+id+"/user", strings.Repeat("a", maxValueBytes+1), http.StatusBadRequest)

	b.service.idleTimeout = 50 * time.Millisecond
	b.sendRequest("PUT", "/sessions/"+id+"/user", "ada", http.StatusOK)
	ring.WaitUntil(func() error {
		if _, err := ring.Get(ring.Ctx, keyPrefix+id); !errors.Is(err, node.ErrNotFound) {
			return errors.Join(errors.New("the session has not expired"), err)
		}
		return nil
	})
	b.sendRequest("GET", "/sessions/"+id, "", http.StatusNotFound)

	ring.RequireNoError(ring.Close())
	b.sendRequest("GET", "/sessions/"+id, "", http.StatusServiceUnavailable)
	ring.RequireNoError(b.err)
}
