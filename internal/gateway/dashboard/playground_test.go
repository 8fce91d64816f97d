package dashboard

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/dustin/go-humanize"

	"github.com/rondo/rondo/internal/cli/plan"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/gatewaytest"
	"github.com/rondo/rondo/internal/testutil/nodetest"
)

func TestPlaygroundMatchesPlan(t *testing.T) {
	s := startServer(t, nil, nil, "")
	keys, servers := testutil.Must(plan.GenerateKeys(5000))(t), testutil.Must(plan.ParseServers("7", "ring"))(t)
	expected := testutil.Must(plan.Params{Scheme: "ring", Hash: "md5", VNodes: 9, Copies: 2, Servers: servers, Add: 1}.Simulate(t.Context(), keys))(t)
	modulo := testutil.Must(plan.Params{Scheme: "modulo", Hash: "md5", Servers: servers, Add: 1}.Simulate(t.Context(), keys))(t)

	const request = "GET /ui/plan?hash=md5&vnodes=9&copies=2&servers=7&add=1&keys=5000"
	got := gatewaytest.DecodeJSON[planResult](t, s.ExpectStatus(200, request, ""))
	if !reflect.DeepEqual(got.Result, expected) || got.ModuloMoved != modulo.MovedFraction {
		t.Errorf("got %+v and %v, expected %+v and %v", got.Result, got.ModuloMoved, expected, modulo.MovedFraction)
	}
}

func TestPlaygroundDotsMatchTotals(t *testing.T) {
	s := startServer(t, nil, nil, "")
	for _, setup := range []string{
		"scheme=modulo&servers=5", "scheme=ring&vnodes=3&servers=a,b=2,c&hash=fnv1a", "scheme=ring&vnodes=3&servers=5&copies=3",
		"scheme=bounded&vnodes=2&servers=5&max-load=1.1", "scheme=rondo&vnodes=4&servers=a=2,page,c,d",
	} {
		for _, change := range []string{"add=1", "remove=1", "add=0"} {
			query := fmt.Sprintf("%s&%s&keys=%d", setup, change, maxDots)
			result := gatewaytest.DecodeJSON[planResult](t, s.ExpectStatus(200, "GET /ui/plan?"+query, ""))
			moved, owned := 0, make([]int, len(result.Result.Servers))
			for _, dot := range result.Dots {
				owned[dot.Server]++
				if dot.Moved {
					moved++
				}
			}
			if !strings.Contains(setup, "modulo") && !strings.Contains(setup, "bounded") {
				expectDotsUnderTheirArcs(t, query, result.Diagram)
			}
			testutil.AssertEqual(t, query+": moved", moved, result.Result.Moved)
			for i, load := range result.Result.Servers {
				if result.Result.Copies == 1 {
					testutil.AssertEqual(t, query+": the load of "+load.Name, owned[i], load.After)
				}
			}
		}
	}
}

func expectDotsUnderTheirArcs(t *testing.T, query string, diagram plan.Diagram) {
	for _, dot := range diagram.Dots {
		next := max(0, slices.IndexFunc(diagram.Points, func(point plan.Marker) bool { return point.At >= dot.At }))
		if arc := diagram.Points[next]; arc.Server != dot.Server {
			t.Fatalf("%s: the dot %+v is under the arc to %+v", query, dot, arc)
		}
	}
}

func TestPlaygroundRejectsExpensiveParams(t *testing.T) {
	s := startServer(t, nil, nil, "")
	for _, query := range []string{
		"keys=100001", "keys=0", "servers=100&add=1", "servers=a=1e9", "servers=100&vnodes=401", "scheme=rondo&servers=100&vnodes=21",
		"servers=2&remove=2", "max-load=NaN&scheme=bounded", "scheme=rondo&max-load=1", "hash=crc", "key-prefix=" + strings.Repeat("x", maxPlanPrefixBytes+1),
	} {
		s.ExpectStatus(400, "GET /ui/plan?"+query, "")
	}
}

func TestPlaygroundTimesOutOnSlowPlan(t *testing.T) {
	s := startServer(t, nil, nil, "")
	s.ExpectStatus(503, "GET /ui/plan?scheme=rondo&servers=100&vnodes=20&copies=5&max-load=1.01&timeout=20ms", "")
	s.ExpectStatus(200, "GET /ui/plan", "")
}

func (page *tab) waitForPlan(result plan.Result) {
	page.t.Helper()
	var loads []string
	for _, load := range result.Servers {
		loads = append(loads, humanize.Comma(int64(load.After)))
	}
	page.waitUntil(fmt.Sprintf("%s === %q", textExpr("#loads .measure"), strings.Join(loads, "|")))
	if result.Moved > 0 {
		page.waitUntil(fmt.Sprintf("%s.startsWith(%q)", textExpr("#change"), humanize.Comma(int64(result.Moved))+" of "))
	}
}

func TestPlaygroundMatchesItsCommandAfterShuffle(t *testing.T) {
	t.Parallel()
	page := newTab(t)
	page.do(chromedp.Navigate("http://" + startServer(t, nil, nil, "").Addr + "/playground"))
	page.click("#add")
	page.waitForText("#command", "--add=1")
	before := runAction(page, chromedp.Evaluate[string](textExpr("#loads .measure")))
	page.click("#shuffle")
	page.waitUntil(fmt.Sprintf("%s !== %q", textExpr("#loads .measure"), before))

	command := runAction(page, chromedp.Evaluate[string](textExpr("#command")))
	args := slices.Concat([]string{"run", "../../../cmd/rondo"}, strings.Fields(strings.TrimPrefix(command, "$ rondo")), []string{"--json"})
	output, err := exec.CommandContext(t.Context(), "go", args...).Output()
	if err != nil {
		t.Fatalf("%s: %v", command, err)
	}
	var result plan.Result
	testutil.RequireNoError(t, json.Unmarshal(output, &result))
	page.waitForPlan(result)
}

func TestPlaygroundExplainsWeightRangeAndLoadBound(t *testing.T) {
	t.Parallel()
	page := newTab(t)
	page.do(chromedp.Navigate("http://" + startServer(t, nil, nil, "").Addr + "/playground"))
	page.waitForCount("#loads tr", 5)
	page.replaceText(`#loads input[data-server="1"]`, "50")
	page.waitForText("#weight-problem", "The weight of server-1 must be from 0.25 to 10. The results are for weight 5.")
	page.checkLayout("playground-weight")
	page.click("#reset-settings")
	page.waitForCount("#weight-problem:empty", 1)

	// With ten keys the key counts exceed the bound of 1.05, but the fractions of the ring do not.
	page.press("#scheme", kb.ArrowDown+kb.ArrowDown)
	page.press("#keys", kb.Home)
	page.click("#shuffle")
	page.waitForText("#command", "--scheme=rondo --hash=sha1 --servers=5 --vnodes=8 --copies=1 --max-load=1.05 --keys=10 ")
	page.waitUntil(`/is (1\.5|[2-5]\.)\d+× the target share by key count, and 1\.0[1-5]× by fraction of the ring/.test(` + textExpr("#balance") + ")")
	page.checkLayout("playground-rondo")
}

func TestPlaygroundControls(t *testing.T) {
	page, peer := newTab(t), nodetest.StartPeer(t)
	page.do(chromedp.Navigate("http://" + startServer(t, peer, nil, "").Addr))
	page.click(`nav a[href="playground"]`)
	count := 1000
	expectPlan := func(servers string, params plan.Params) {
		t.Helper()
		params.Servers = testutil.Must(plan.ParseServers(servers, params.Scheme))(t)
		result := testutil.Must(params.Simulate(t.Context(), testutil.Must(plan.GenerateKeys(count))(t)))(t)
		page.waitForPlan(result)
		page.waitUntil(fmt.Sprintf(`[...document.querySelectorAll("#dots .moved")].map(e => e.getAttribute("d")).join().split("M").length - 1 === %d`, result.Moved))
	}
	expectPlan("5", plan.Params{Scheme: "ring", VNodes: 8})
	page.click("#add")
	expectPlan("5", plan.Params{Scheme: "ring", VNodes: 8, Add: 1})
	page.waitForText("#moved td", "|16.7%|")
	page.checkLayout("playground")
	page.click("#remove")
	expectPlan("6", plan.Params{Scheme: "ring", VNodes: 8, Remove: 1})

	page.press("#servers", kb.ArrowLeft)
	page.press("#vnodes", kb.ArrowRight)
	page.press("#keys", kb.ArrowLeft)
	page.press("#copies", kb.ArrowRight)
	page.press("#hash", kb.ArrowDown)
	count = 500
	expectPlan("5", plan.Params{Scheme: "ring", VNodes: 9, Copies: 2, Hash: "murmur3", Remove: 1})
	page.replaceText(`#loads input[data-server="1"]`, "2")
	const weighted = "server-0,server-1=2,server-2,server-3"
	expectPlan(weighted, plan.Params{Scheme: "ring", VNodes: 9, Copies: 2, Hash: "murmur3"})
	page.press("#scheme", kb.ArrowDown)
	page.press("#max-load", kb.ArrowRight)
	expectPlan(weighted, plan.Params{Scheme: "bounded", VNodes: 9, Hash: "murmur3", MaxLoad: 1.1})
	page.press("#scheme", kb.ArrowDown)
	expectPlan(weighted, plan.Params{Scheme: "rondo", VNodes: 9, Copies: 2, MaxLoad: 1.1})
	page.waitUntil(`document.querySelector("#hash:disabled")?.value === "sha1"`)
	page.press("#scheme", kb.ArrowDown)
	expectPlan("4", plan.Params{Scheme: "modulo", Hash: "murmur3"})
	page.press("#scheme", kb.ArrowDown)
	expectPlan(weighted, plan.Params{Scheme: "ketama", Copies: 2})
	page.press("#scheme", kb.ArrowDown)
	expectPlan(weighted, plan.Params{Scheme: "libmemcached"})
	page.waitForCount("#scheme option", len(plan.Schemes()))

	page.click("#reset-settings")
	count = 1000
	expectPlan("5", plan.Params{Scheme: "ring", VNodes: 8})

	page.press("#vnodes", kb.End)
	page.press("#servers", kb.End)
	expectPlan("5", plan.Params{Scheme: "ring", VNodes: 200, Add: 95})
	page.checkLayout("playground-100")
	page.press("#scheme", kb.ArrowDown+kb.ArrowDown)
	page.waitForText("#problem", "at most 2000 points")
	testutil.AssertEqual(t, "the number of keys in the real ring", testutil.Must(peer.Status(t.Context()))(t).KeysHeld, 0)
}
