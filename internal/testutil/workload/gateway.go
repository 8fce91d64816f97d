package workload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/rondo/rondo/internal/history"
	"github.com/rondo/rondo/node"
)

var statusErrors = map[int]error{
	http.StatusNotFound:           node.ErrNotFound,
	http.StatusPreconditionFailed: node.ErrConditionFailed,
	http.StatusServiceUnavailable: node.ErrUnavailable,
	http.StatusGatewayTimeout:     node.ErrOutcomeUnknown,
}

// NewHTTPTransport uses a peer's HTTP gateway, so that requests enter the ring at that peer.
func NewHTTPTransport(address, password string) Transport {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}
	return func(ctx context.Context, op *history.Op) error {
		request, err := newRequest(ctx, address, op)
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+password)
		response, err := client.Do(request)
		if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
			return fmt.Errorf("%w: %w", node.ErrUnavailable, err)
		} else if err != nil {
			return fmt.Errorf("%w: %w", node.ErrOutcomeUnknown, err)
		}
		defer response.Body.Close()
		return parseResponse(response, op)
	}
}

func newRequest(ctx context.Context, address string, op *history.Op) (*http.Request, error) {
	// The peer times out first, so that it can report whether the write was applied.
	deadline, _ := ctx.Deadline()
	timeout := min(max(time.Until(deadline)*9/10, time.Millisecond), time.Minute).Milliseconds()
	method, path, query, header := http.MethodPut, "keys", "", http.Header{}
	switch op.Kind {
	case history.Get:
		method = http.MethodGet
	case history.Put:
	case history.PutIfAbsent:
		header.Set("If-None-Match", "*")
	case history.PutIfVersion:
		header.Set("If-Match", `"`+op.IfVersion.String()+`"`)
	case history.Delete:
		method = http.MethodDelete
	case history.Increment:
		method, path, query = http.MethodPost, "incr", fmt.Sprint("&by=", op.By)
	}
	url := fmt.Sprintf("http://%s/v1/%s/%s?timeout=%dms%s", address, path, op.Key, timeout, query)
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(op.Value))
	if err == nil {
		request.Header = header
	}
	return request, err
}

func parseResponse(response *http.Response, op *history.Op) error {
	body, err := io.ReadAll(response.Body)
	switch kind := statusErrors[response.StatusCode]; {
	case err != nil:
		return fmt.Errorf("%w: %w", node.ErrOutcomeUnknown, err)
	case kind != nil:
		return fmt.Errorf("%w: %s", kind, body)
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s: %s", response.Status, body)
	case op.Kind == history.Delete:
		return nil
	case op.Kind == history.Increment:
		return json.Unmarshal(body, &struct{ Value *int64 }{&op.Sum})
	case op.Kind == history.Get:
		op.Value = string(body)
	}
	return op.Version.UnmarshalText([]byte(strings.Trim(response.Header.Get("ETag"), `"`)))
}
