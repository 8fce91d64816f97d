package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/gatewaytest"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

func TestAnyKeyIsStoredUnderItsExactBytes(t *testing.T) {
	peer := nodetest.StartPeer(t)
	s := startServer(t, peer, Config{})
	longest := strings.Repeat("\xff", node.MaxKeySize)
	for path, key := range map[string]string{
		"": "", "plain": "plain", "a/b": "a/b", "a//b": "a//b", "a/../c": "a/../c", "d%2Fe/": "d/e/", "1+1%20": "1+1 ",
		"%00%ff%3F": "\x00\xff?", "%2541": "%41", "?key=..": "..", url.PathEscape(longest): longest,
	} {
		value := "\x00\xfe" + path
		tag := s.ExpectStatus(204, "PUT /v1/keys/"+path, value).Header.Get("ETag")
		item := testutil.Must(peer.Get(t.Context(), key))(t)
		got := s.ExpectStatus(200, "GET /v1/keys/"+path, "")
		if string(item.Value) != value || got.Body != value || tag != formatEntityTag(item.Version) || got.Header.Get("ETag") != tag {
			t.Errorf("%.20q: the ring has %.20q at %v, and HTTP %.20q at %s", path, item.Value, item.Version, got.Body, tag)
		}
		s.ExpectStatus(204, "DELETE /v1/keys/"+path, "")
		s.ExpectStatus(404, "GET /v1/keys/"+path, "")
		s.ExpectStatus(404, "DELETE /v1/keys/"+path, "")
	}
	s.ExpectStatus(413, "PUT /v1/keys/x"+url.PathEscape(longest), "")
}

func TestConditions(t *testing.T) {
	s := startServer(t, nodetest.StartPeer(t), Config{})
	s.ExpectStatus(412, "PUT /v1/keys/k", "no", "If-Match: *")
	old := s.ExpectStatus(204, "PUT /v1/keys/k", "one", "If-None-Match: *").Header.Get("ETag")
	tag := s.ExpectStatus(204, "PUT /v1/keys/k", "two", "If-Match: "+old).Header.Get("ETag")
	for _, failing := range []string{"If-None-Match: *", "If-Match: " + old, "If-Match: W/" + tag, `If-Match: "x"`, "If-Match: "} {
		s.ExpectStatus(412, "PUT /v1/keys/k", "no", failing)
		s.ExpectStatus(412, "DELETE /v1/keys/k", "", failing)
	}
	s.ExpectStatus(400, "PUT /v1/keys/k", "no", "If-Match: "+old+", "+tag)
	s.ExpectStatus(400, "PUT /v1/keys/k", "no", "If-None-Match: "+old)
	s.ExpectStatus(304, "GET /v1/keys/k", "", "If-None-Match: "+old+", W/"+tag)
	s.ExpectStatus(412, "GET /v1/keys/k", "", "If-Match: "+old)
	testutil.AssertEqual(t, "the value", s.ExpectStatus(200, "GET /v1/keys/k", "", "If-None-Match: "+old).Body, "two")
	testutil.AssertEqual(t, "the length", s.ExpectStatus(200, "HEAD /v1/keys/k", "").Header.Get("Content-Length"), "3")
	s.ExpectStatus(204, "DELETE /v1/keys/k", "", "If-Match: "+strings.Trim(tag, `"`))
}

func TestIncrementKeepsTheExpiry(t *testing.T) {
	s := startServer(t, nodetest.StartPeer(t), Config{})
	s.ExpectStatus(204, "PUT /v1/keys/n?ttl=1h", "40")
	testutil.AssertEqual(t, "the sum", s.ExpectStatus(200, "POST /v1/incr/n", "").Body, "{\"value\":41}\n")
	testutil.AssertEqual(t, "the sum", s.ExpectStatus(200, "POST /v1/incr/n?by=-50", "").Body, "{\"value\":-9}\n")
	expires := testutil.Must(time.Parse(time.RFC3339, s.ExpectStatus(200, "GET /v1/keys/n", "").Header.Get("Rondo-Expires")))(t)
	testutil.AssertEqual(t, "the time to live", time.Until(expires).Round(10*time.Minute), time.Hour)

	testutil.AssertEqual(t, "the code", gatewaytest.DecodeJSON[apiError](t, s.ExpectStatus(409, "POST /v1/incr/n?by=-9223372036854775808", "")).Code, "overflow")
	s.ExpectStatus(204, "PUT /v1/keys/n", "text")
	testutil.AssertEqual(t, "the code", gatewaytest.DecodeJSON[apiError](t, s.ExpectStatus(409, "POST /v1/incr/n", "")).Code, "not_integer")
}

func TestBadRequestsChangeNothing(t *testing.T) {
	s := startServer(t, nodetest.StartPeer(t), Config{})
	for _, request := range []string{
		"PUT /v1/keys/k?tll=1s", "PUT /v1/keys/k?ttl=30", "PUT /v1/keys/k?ttl=0s", "PUT /v1/keys/k?ttl=", "PUT /v1/keys/k?ttl=1h&ttl=2h",
		"PUT /v1/keys/k?ttl=%zz", "PUT /v1/keys/k?key=k", "PUT /v1/keys/k?timeout=2m", "POST /v1/incr/k?by=1.5",
		"GET /v1/keys?limit=0", "GET /v1/keys?cursor=7", "GET /v1/keys/k?stale=maybe", "GET /v1/status?peer=0",
	} {
		s.ExpectStatus(400, request, "")
	}
	s.ExpectStatus(400, "POST /v1/incr/k", "by=5")
	s.ExpectStatus(400, "PUT /v1/keys/k", "x", "Content-Range: bytes 0-0/2")
	testutil.AssertEqual(t, "Allow", s.ExpectStatus(405, "POST /v1/keys/k", "").Header.Get("Allow"), "GET, PUT, DELETE")
	s.ExpectStatus(405, "GET /v1/incr/k", "")
	testutil.AssertEqual(t, "the code", gatewaytest.DecodeJSON[apiError](t, s.ExpectStatus(404, "GET /keys/k", "")).Code, "no_such_path")
	testutil.AssertEqual(t, "the listing", s.ExpectStatus(200, "GET /v1/keys", "").Body, "{\"keys\":[]}\n")
}

func TestPagesListEachKeyOnce(t *testing.T) {
	peer := nodetest.StartPeer(t)
	s := startServer(t, peer, Config{})
	unseen := map[string]bool{"a/\xff": true}
	for i := range 100 {
		unseen[fmt.Sprint("a/", i)] = true
		testutil.Must(peer.Put(t.Context(), fmt.Sprint("b/", i), nil))(t)
	}
	for key := range unseen {
		testutil.Must(peer.Put(t.Context(), key, nil))(t)
	}
	pages := 1
	for cursor := ""; ; pages++ {
		page := gatewaytest.DecodeJSON[keyPage](t, s.ExpectStatus(200, "GET /v1/keys?prefix=a/&limit=10&cursor="+cursor, ""))
		for _, listed := range page.Keys {
			key := string(listed.Base64)
			if listed.Text != nil {
				key = *listed.Text
			}
			testutil.AssertEqual(t, "the first occurrence of "+key, unseen[key], true)
			delete(unseen, key)
		}
		if page.Next == nil {
			break
		}
		cursor = page.Next.String()
	}
	if len(unseen) > 0 || pages < 10 {
		t.Errorf("%d pages missed %v", pages, unseen)
	}
}

// A failingRing fails every Put with err, and every Get with err once its context is done.
type failingRing struct {
	node.Node
	err error
}

func (f failingRing) Batch(ctx context.Context, ops []node.Op) {
	if ops[0].Kind == node.OpGetStale {
		ops[0].Item.Value = []byte("old")
		return
	}
	<-ctx.Done()
	ops[0].Err = f.err
}

func (failingRing) Ready(context.Context) error { return nil }

func (f failingRing) Put(context.Context, string, []byte, ...node.WriteOption) (node.Version, error) {
	return node.Version{}, f.err
}

func TestRingErrorsMapToStatusCodes(t *testing.T) {
	for _, c := range []struct {
		err         error
		status      int
		code, retry string
	}{
		{node.ErrUnavailable, 503, "unavailable", "1"},
		{node.ErrFull, 503, "full", "1"},
		{node.ErrOutcomeUnknown, 504, "outcome_unknown", ""},
		{errors.New("unforeseen"), 500, "internal", ""},
	} {
		s := startServer(t, failingRing{err: fmt.Errorf("%w: why", c.err)}, Config{})
		response := s.ExpectStatus(c.status, "PUT /v1/keys/k", "v")
		testutil.AssertEqual(t, "the error", gatewaytest.DecodeJSON[apiError](t, response), apiError{Code: c.code, Message: c.err.Error() + ": why"})
		testutil.AssertEqual(t, "Retry-After", response.Header.Get("Retry-After"), c.retry)
		s.ExpectStatus(c.status, "GET /v1/keys/k?timeout=1ms", "")
		testutil.AssertEqual(t, "the stale value", s.ExpectStatus(200, "GET /v1/keys/k?stale=true", "").Body, "old")
	}
}
