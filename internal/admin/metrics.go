package admin

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/report"
)

var (
	resultNames = [...]string{"ok", "not_found", "condition_failed", "invalid", "unavailable", "outcome_unknown"}
	resultKinds = [...]error{nil, apierror.ErrNotFound, apierror.ErrConditionFailed, apierror.ErrInvalid, apierror.ErrUnavailable, apierror.ErrOutcomeUnknown}
)

// slowSyncSeconds is a bucket bound of its own, so that the alert on it needs no interpolation.
const slowSyncSeconds = 0.25

// Metrics is a peer's Prometheus collector. The histograms are updated on each
// event, and the other metrics are read from the peer at each scrape.
type Metrics struct {
	service    *Service
	registerer prometheus.Registerer
	requests   *prometheus.HistogramVec
	byResult   [][len(resultNames)]prometheus.Observer
	hops       prometheus.Histogram
	syncs      prometheus.Histogram
}

// NewMetrics returns the metrics of service's peer. opNames has the values of the label "op".
func NewMetrics(service *Service, registerer prometheus.Registerer, opNames []string) *Metrics {
	seconds := prometheus.ExponentialBuckets(25e-6, 4, 10)
	m := &Metrics{
		service:    service,
		registerer: registerer,
		byResult:   make([][len(resultNames)]prometheus.Observer, len(opNames)),
		requests: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "rondo_request_duration_seconds", Help: "Operations on keys that entered the ring at this peer.", Buckets: seconds,
		}, []string{"op", "result"}),
		hops: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "rondo_lookup_hops", Help: "Other peers asked in each search for a view.", Buckets: prometheus.LinearBuckets(0, 1, 12),
		}),
		syncs: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "rondo_sync_duration_seconds", Help: "Commits to the disk.", Buckets: slices.Sorted(slices.Values(append(slices.Clone(seconds), slowSyncSeconds))),
		}),
	}
	for op, opName := range opNames {
		for result, resultName := range resultNames {
			m.byResult[op][result] = m.requests.WithLabelValues(opName, resultName)
		}
	}
	return m
}

// ObserveRequest records one operation, given the index of its name in the opNames of NewMetrics.
func (m *Metrics) ObserveRequest(opIndex int, err error, seconds float64) {
	for result, kind := range resultKinds {
		if errors.Is(err, kind) {
			m.byResult[opIndex][result].Observe(seconds)
			return
		}
	}
}

// ObserveLookup implements server.Metrics.
func (m *Metrics) ObserveLookup(hopCount int) { m.hops.Observe(float64(hopCount)) }

// ObserveSync implements server.Metrics.
func (m *Metrics) ObserveSync(duration time.Duration) { m.syncs.Observe(duration.Seconds()) }

// Register implements server.Metrics.
func (m *Metrics) Register() error { return m.registerer.Register(m) }

// Unregister implements server.Metrics.
func (m *Metrics) Unregister() { m.registerer.Unregister(m) }

// A metricsSnapshot holds the values of one scrape.
type metricsSnapshot struct {
	report.Status
	hits, misses                     int64
	underReplicatedArcs, copyBacklog float64
}

var scrapedMetrics = []struct {
	desc     *prometheus.Desc
	kind     prometheus.ValueType
	getValue func(*metricsSnapshot) float64
}{
	{newMetricDesc("ready", "1 if the peer can serve."), prometheus.GaugeValue, func(s *metricsSnapshot) float64 { return toGauge(s.Ready) }},
	{newMetricDesc("full", "1 if the peer has no space for new values."), prometheus.GaugeValue, func(s *metricsSnapshot) float64 { return toGauge(s.State == health.StateFull.Describe(s.Memory)) }},
	{newMetricDesc("degraded", "1 if an arc in the peer's views is unavailable, or lacks a copy while a member is missing, full or slow."), prometheus.GaugeValue, func(s *metricsSnapshot) float64 { return toGauge(s.Degraded) }},
	{newMetricDesc("read_only", "1 if an arc that the peer owns rejects writes because of --min-copies."), prometheus.GaugeValue, func(s *metricsSnapshot) float64 { return toGauge(len(s.WritesAwait) > 0) }},
	{newMetricDesc("peers_missing", "Ring members in the peer's views that do not respond."), prometheus.GaugeValue, func(s *metricsSnapshot) float64 { return float64(len(s.Missing)) }},
	{newMetricDesc("peers_relayed", "Peers that this one reaches only through a relay."), prometheus.GaugeValue, func(s *metricsSnapshot) float64 { return countRelayed(s.Troubled) }},
	{newMetricDesc("keys_held", "Keys in the peer's store."), prometheus.GaugeValue, func(s *metricsSnapshot) float64 { return float64(s.KeysHeld) }},
	{newMetricDesc("keys_owned", "Keys whose writes the peer orders."), prometheus.GaugeValue, func(s *metricsSnapshot) float64 { return float64(s.KeysOwned) }},
	{newMetricDesc("bytes_held", "Bytes of keys and values in the peer's store."), prometheus.GaugeValue, func(s *metricsSnapshot) float64 { return float64(s.BytesHeld) }},
	{newMetricDesc("share_held", "The fraction of the ring that the peer holds."), prometheus.GaugeValue, func(s *metricsSnapshot) float64 { return s.ShareHeld }},
	{newMetricDesc("copy_backlog", "The fraction of the ring that the peer has yet to copy to learners."), prometheus.GaugeValue, func(s *metricsSnapshot) float64 { return s.copyBacklog }},
	{newMetricDesc("arcs_short_of_copies", "Arcs that the peer owns and that have fewer holders than the ring has copies."), prometheus.GaugeValue, func(s *metricsSnapshot) float64 { return s.underReplicatedArcs }},
	{newMetricDesc("arcs_unavailable", "Arcs in the peer's views that wait for absent peers."), prometheus.GaugeValue, func(s *metricsSnapshot) float64 { return float64(len(s.Unavailable)) }},
	{newMetricDesc("requests_answered_total", "Requests that the peer answered as an owner or a holder."), prometheus.CounterValue, func(s *metricsSnapshot) float64 { return float64(s.Requests) }},
	{newMetricDesc("view_changes_total", "Views that the peer proposed and saw decided."), prometheus.CounterValue, func(s *metricsSnapshot) float64 { return float64(s.Counters.ViewChanges) }},
	{newMetricDesc("suspicions_total", "Neighbours that failed without announcing a stop."), prometheus.CounterValue, func(s *metricsSnapshot) float64 { return float64(s.Counters.Suspicions) }},
	{newMetricDesc("keys_copied_total", "Keys received as a learner."), prometheus.CounterValue, func(s *metricsSnapshot) float64 { return float64(s.Counters.KeysCopied) }},
	{newMetricDesc("cache_hits_total", "Routed requests that one attempt answered."), prometheus.CounterValue, func(s *metricsSnapshot) float64 { return float64(s.hits) }},
	{newMetricDesc("cache_misses_total", "Routed requests that needed a search or another attempt."), prometheus.CounterValue, func(s *metricsSnapshot) float64 { return float64(s.misses) }},
}

var missingSinceDesc = prometheus.NewDesc("rondo_peer_missing_since_timestamp_seconds", "The Unix time since which a ring member has not responded.", []string{"peer", "address"}, nil)

func toGauge(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func countRelayed(peers []report.TroubledPeer) (count float64) {
	for _, p := range peers {
		count += toGauge(p.Via != "")
	}
	return count
}

func newMetricDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("rondo_"+name, help, nil, nil)
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, c := range []prometheus.Collector{m.requests, m.hops, m.syncs} {
		c.Describe(out)
	}
	for _, metric := range scrapedMetrics {
		out <- metric.desc
	}
	out <- missingSinceDesc
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	for _, c := range []prometheus.Collector{m.requests, m.hops, m.syncs} {
		c.Collect(out)
	}
	status, err := m.service.Status(context.Background())
	if err != nil {
		return
	}
	s := &metricsSnapshot{Status: status}
	for _, t := range status.Transfers {
		s.copyBacklog += t.Arc.Share() * (1 - t.Done)
	}
	m.service.server.ReadState(func(p *peer.Peer) {
		s.hits, s.misses = p.Router.SingleAttemptCount, p.Router.CallCount-p.Router.SingleAttemptCount
		for _, arcView := range p.Table.LocalArcs() {
			if v := arcView.View; v.Owner() == p.Table.Self && len(v.Holders) < status.Copies {
				s.underReplicatedArcs++
			}
		}
	})
	for _, metric := range scrapedMetrics {
		out <- prometheus.MustNewConstMetric(metric.desc, metric.kind, metric.getValue(s))
	}
	for _, missing := range status.Missing {
		address := m.service.server.FormatAddresses(missing.Peer)
		out <- prometheus.MustNewConstMetric(missingSinceDesc, prometheus.GaugeValue, float64(missing.Since.Unix()), missing.Peer.String(), address)
	}
}
