package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/rondo/rondo/hashring"
	"github.com/rondo/rondo/internal/cli/plan"
	"github.com/rondo/rondo/internal/gateway/httpapi"
)

// The playground shares CPU with a peer, so its limits are lower than those of rondo plan.
const (
	maxPlanServers = 100
	maxPlanKeys    = 100_000
	maxPlanPoints  = 40_000
	// The prefix is hashed once for each key.
	maxPlanPrefixBytes = 64
	// The rondo scheme evaluates each position against all the others.
	maxPlanPositions = 2_000
	// maxDots is about the number of keys that remain distinguishable in the ring diagram.
	maxDots = 2000
)

// planParams match the flags of rondo plan, except for timeout.
var planParams = []string{"scheme", "hash", "servers", "vnodes", "copies", "max-load", "add", "remove", "keys", "key-prefix", "timeout"}

type planResult struct {
	plan.Diagram
	// ModuloMoved is the fraction that modulo hashing moves in the same change.
	ModuloMoved float64 `json:"modulo_moved"`
}

// A playground computes one plan at a time.
type playground struct{ semaphore chan struct{} }

func newPlayground() playground { return playground{make(chan struct{}, 1)} }

func (p playground) getPlan(rc *httpapi.RequestContext) error {
	params, keys, err := parsePlanParams(rc)
	if err != nil {
		return err
	}
	ctx := rc.StartTimeout()
	select {
	case p.semaphore <- struct{}{}:
	case <-ctx.Done():
		return httpapi.NewUnavailableError("the playground is busy; try again")
	}
	result, err := func() (planResult, error) {
		defer func() { <-p.semaphore }() // release before writing the response, which the client may read slowly
		return computePlan(ctx, params, keys)
	}()
	switch {
	case err == nil:
		return rc.SendJSON(result)
	case ctx.Err() != nil:
		return httpapi.NewUnavailableError("this takes too long for the playground; raise the load bound, lower the servers, or use rondo plan")
	default:
		return httpapi.NewInvalidError("%v", err)
	}
}

func parsePlanParams(rc *httpapi.RequestContext) (params plan.Params, keys plan.Keys, err error) {
	parseInt := func(name string, defaultValue, high int) int {
		n, parseErr := rc.ParseParam(name, defaultValue, fmt.Sprintf("from 0 to %d", high), httpapi.WithRange(strconv.Atoi, 0, high))
		err = cmp.Or(err, parseErr)
		return n
	}
	params = plan.Params{
		Scheme: cmp.Or(rc.Query.Get("scheme"), "ring"), Hash: rc.Query.Get("hash"),
		VNodes: parseInt("vnodes", 0, maxPlanPoints), Copies: parseInt("copies", 1, maxPlanServers),
		Add: parseInt("add", 0, maxPlanServers), Remove: parseInt("remove", 0, maxPlanServers),
	}
	count := parseInt("keys", 1000, maxPlanKeys)
	if err != nil {
		return params, keys, err
	}
	keys, err = plan.GenerateKeys(count)
	if err != nil {
		return params, keys, httpapi.NewInvalidError("%v", err)
	}
	prefix := rc.Query.Get("key-prefix")
	if len(prefix) > maxPlanPrefixBytes {
		return params, keys, httpapi.NewInvalidError("key-prefix must have at most %d bytes, not %d", maxPlanPrefixBytes, len(prefix))
	}
	keys = keys.Prefixed(prefix)
	params.MaxLoad, err = rc.ParseParam("max-load", 0, "from 1 to 100", httpapi.WithRange(parseFloat, 1, 100))
	if err != nil {
		return params, keys, err
	}
	params.Servers, err = plan.ParseServers(cmp.Or(rc.Query.Get("servers"), "10"), params.Scheme)
	if err != nil {
		return params, keys, httpapi.NewInvalidError("%v", err)
	}
	return params, keys, checkPlanSize(params)
}

func parseFloat(text string) (float64, error) { return strconv.ParseFloat(text, 64) }

func checkPlanSize(params plan.Params) error {
	if len(params.Servers)+params.Add > maxPlanServers {
		return httpapi.NewInvalidError("the playground takes at most %d servers, not %d; rondo plan takes more", maxPlanServers, len(params.Servers)+params.Add)
	}
	weight, limit := float64(params.Add), float64(maxPlanPoints)
	for _, server := range params.Servers {
		weight += server.Weight
	}
	switch params.Scheme {
	case "rondo":
		limit = maxPlanPositions
	case "ketama", "libmemcached":
		return nil // their point count depends only on the server count
	}
	if weight*float64(cmp.Or(params.VNodes, hashring.DefaultVNodes)) > limit {
		return httpapi.NewInvalidError("the playground draws at most %g points for this scheme; lower the servers, weights or virtual nodes, or use rondo plan", limit)
	}
	return nil
}

func computePlan(ctx context.Context, params plan.Params, keys plan.Keys) (planResult, error) {
	diagram, err := params.BuildDiagram(ctx, keys, maxDots)
	if err != nil {
		return planResult{}, err
	}
	modulo := plan.Params{Scheme: "modulo", Hash: diagram.Result.Hash, Add: params.Add, Remove: params.Remove}
	for _, server := range params.Servers {
		modulo.Servers = append(modulo.Servers, hashring.Server{Name: server.Name, Weight: 1})
	}
	baseline, err := modulo.Simulate(ctx, keys)
	return planResult{diagram, baseline.MovedFraction}, err
}
