//go:build unix

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/cluster"
)

const (
	targetLatency       = time.Second
	targetResidentBytes = 1 << 30
	requestInterval     = 100 * time.Millisecond
)

// A requestSeries is one request of the well-behaved client, which repeats it on its own connection.
type requestSeries struct {
	name      string
	send      func(context.Context) error
	latencies []time.Duration
	errs      []error
}

func listMeasuredRequests(addrs gatewayAddrs) []*requestSeries {
	value := getValue(mebibyte)
	newHTTPSender := func(keepAlive bool, method, path, body, expected string) func(context.Context) error {
		client := &http.Client{Transport: &http.Transport{DisableKeepAlives: !keepAlive}}
		return func(ctx context.Context) error {
			actual, err := sendHTTP(ctx, client, method, "http://"+addrs.http+path, body)
			if err == nil && !strings.HasPrefix(actual, expected) {
				return fmt.Errorf("unexpected body %.40q", actual)
			}
			return err
		}
	}
	return []*requestSeries{
		{name: "Redis SET 1 MiB", send: newRedisSender(addrs.redis, encodeCommand("SET", "measured", value), "+OK\r\n")},
		{name: "Redis GET 1 MiB", send: newRedisSender(addrs.redis, "GET small\n", fmt.Sprintf("$%d\r\n%s\r\n", len(value), value))},
		{name: "HTTP PUT 1 MiB", send: newHTTPSender(true, "PUT", "/v1/keys/measured-http", value, "")},
		{name: "HTTP GET 1 MiB", send: newHTTPSender(true, "GET", "/v1/keys/small", "", value)},
		{name: "/healthz", send: newHTTPSender(false, "GET", "/healthz", "", "ok")},
		{name: "/readyz", send: newHTTPSender(false, "GET", "/readyz", "", "ok")},
		{name: "/metrics", send: newHTTPSender(false, "GET", "/metrics", "", "# HELP")},
	}
}

func sendHTTP(ctx context.Context, client *http.Client, method, url, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s", response.Status, content)
	}
	return string(content), err
}

func newRedisSender(address, request, expected string) func(context.Context) error {
	var conn net.Conn
	reply := make([]byte, len(expected))
	return func(ctx context.Context) (err error) {
		if conn == nil {
			conn, err = new(net.Dialer).DialContext(ctx, "tcp", address)
			if err != nil {
				return err
			}
		}
		deadline, _ := ctx.Deadline()
		err = errors.Join(conn.SetDeadline(deadline), writeString(conn, request))
		if err == nil {
			_, err = io.ReadFull(conn, reply)
		}
		if err == nil && string(reply) != expected {
			err = fmt.Errorf("unexpected reply %.80q", reply)
		}
		if err != nil {
			_ = conn.Close()
			conn = nil
		}
		return err
	}
}

// measure lets a request that is in flight when ctx ends complete, so that a long wait is not hidden.
func (s *requestSeries) measure(ctx context.Context) {
	for testutil.Sleep(ctx, requestInterval) == nil {
		requestCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), testutil.Timeout)
		startTime := time.Now()
		if err := s.send(requestCtx); err != nil {
			s.errs = append(s.errs, err)
		}
		s.latencies = append(s.latencies, time.Since(startTime))
		cancel()
	}
}

func formatMissMarker(missed bool) string {
	if missed {
		return "!"
	}
	return " "
}

func printLatencies(series []*requestSeries) (err error) {
	fmt.Printf("%-16s %6s %6s %8s %8s %8s\n", "REQUEST", "COUNT", "ERRORS", "MEDIAN", "WORST", "GOAL")
	for _, s := range series {
		if len(s.latencies) == 0 {
			return errors.New("the run was too short to measure a request")
		}
		slices.Sort(s.latencies)
		median, worst := s.latencies[len(s.latencies)/2], slices.Max(s.latencies)
		fmt.Printf("%-16s %6d %6d %7.3fs %7.3fs%s%7.1fs\n", s.name, len(s.latencies), len(s.errs),
			median.Seconds(), worst.Seconds(), formatMissMarker(worst > targetLatency), targetLatency.Seconds())
		if len(s.errs) > 0 {
			err = errors.Join(err, fmt.Errorf("%s: %w", s.name, s.errs[0]))
		}
	}
	return err
}

func printPeakMemory(peer *cluster.Peer) error {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", peer.PID()))
	if err != nil {
		return err
	}
	_, text, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	if _, err := fmt.Sscan(text, &kibibytes); err != nil {
		return fmt.Errorf("reading VmHWM: %w", err)
	}
	fmt.Printf("\npeak resident memory: %d MiB%s (goal: %d MiB)\n\n", kibibytes>>10, formatMissMarker(kibibytes > targetResidentBytes>>10), targetResidentBytes>>20)
	return nil
}

func printAdmissionMetrics(ctx context.Context, addrs gatewayAddrs) error {
	metrics, err := sendHTTP(ctx, http.DefaultClient, "GET", "http://"+addrs.http+"/metrics", "")
	for lines := bufio.NewScanner(strings.NewReader(metrics)); lines.Scan(); {
		if line := lines.Text(); strings.HasPrefix(line, "rondo_client_") && strings.Contains(line, "_total") {
			fmt.Println(line)
		}
	}
	return err
}
