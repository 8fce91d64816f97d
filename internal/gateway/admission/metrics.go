package admission

import "github.com/prometheus/client_golang/prometheus"

// A resource is the reason for a rejection or an eviction.
type resource int

const (
	resourceConnections resource = iota
	resourceMemory
	resourceCount
)

func (r resource) String() string {
	return [...]string{resourceConnections: "connections", resourceMemory: "memory"}[r]
}

var (
	connectionsDesc = prometheus.NewDesc("rondo_client_connections",
		"Admitted client connections.", []string{"gateway"}, nil)
	connectionsLimitDesc = prometheus.NewDesc("rondo_client_connections_limit",
		"Limit of the client connections of both gateways.", nil, nil)
	memoryDesc = prometheus.NewDesc("rondo_client_memory_bytes",
		"Memory that is reserved for clients' requests and replies.", nil, nil)
	memoryLimitDesc = prometheus.NewDesc("rondo_client_memory_limit_bytes",
		"Limit of the memory for clients' requests and replies.", nil, nil)
	waitersDesc = prometheus.NewDesc("rondo_clients_waiting",
		"Client connections that wait for memory.", nil, nil)
	rejectionsDesc = prometheus.NewDesc("rondo_client_rejections_total",
		"Connections and requests that were rejected at a limit.", []string{"gateway", "resource"}, nil)
	evictionsDesc = prometheus.NewDesc("rondo_client_evictions_total",
		"Idle or stalled connections that were closed for other clients.", []string{"gateway", "resource"}, nil)
)

// Usage is a snapshot of a Controller.
type Usage struct {
	Connections  [gatewayCount]int
	ChargedBytes int
	WaiterCount  int
}

// ReadUsage returns the current usage.
func (c *Controller) ReadUsage() (usage Usage) {
	c.connections.mu.Lock()
	for gateway, clients := range c.connections.admitted {
		usage.Connections[gateway] = len(clients)
	}
	c.connections.mu.Unlock()

	c.memory.mu.Lock()
	defer c.memory.mu.Unlock()
	usage.ChargedBytes, usage.WaiterCount = c.memory.usedBytes, len(c.memory.waiters)
	if holder := c.memory.overdraft.Load(); holder != nil {
		usage.ChargedBytes += holder.chargedBytes
	}
	return usage
}

// Describe implements prometheus.Collector.
func (c *Controller) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

// Collect implements prometheus.Collector.
func (c *Controller) Collect(out chan<- prometheus.Metric) {
	sendGauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	usage := c.ReadUsage()
	sendGauge(connectionsLimitDesc, c.config.MaxConnections)
	sendGauge(memoryDesc, usage.ChargedBytes)
	sendGauge(memoryLimitDesc, c.config.SharedBytes+c.config.ClientBytes)
	sendGauge(waitersDesc, usage.WaiterCount)
	for gateway := range gatewayCount {
		sendGauge(connectionsDesc, usage.Connections[gateway], gateway.String())
		for r := range resourceCount {
			out <- prometheus.MustNewConstMetric(rejectionsDesc, prometheus.CounterValue, float64(c.rejections[gateway][r].Load()), gateway.String(), r.String())
			out <- prometheus.MustNewConstMetric(evictionsDesc, prometheus.CounterValue, float64(c.evictions[gateway][r].Load()), gateway.String(), r.String())
		}
	}
}
