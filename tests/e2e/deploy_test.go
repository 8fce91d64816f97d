//go:build unix

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/cluster"
)

// maxShutdownSeconds covers the gateways' drain, and a peer's drain that makes no progress.
const maxShutdownSeconds = 20

type httpProbe struct {
	HTTPGet struct {
		Path string
		Port uint16
	} `yaml:"httpGet"`
}

type container struct {
	Env []struct {
		Name, Value string
		ValueFrom   struct {
			FieldRef struct {
				FieldPath string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
	Readiness httpProbe `yaml:"readinessProbe"`
	Liveness  httpProbe `yaml:"livenessProbe"`
	Resources struct{ Requests, Limits map[string]string }
	Lifecycle struct {
		PreStop struct{ Sleep struct{ Seconds int } } `yaml:"preStop"`
	}
}

// A kubernetesObject has the fields of a Service and a StatefulSet that the tests read.
type kubernetesObject struct {
	Kind string
	Spec struct {
		IPFamilyPolicy string `yaml:"ipFamilyPolicy"`
		Ports          []struct{ Port uint16 }
		ServiceName    string `yaml:"serviceName"`
		Template       struct {
			Spec struct {
				GraceSeconds int `yaml:"terminationGracePeriodSeconds"`
				Containers   []container
			}
		}
	}
}

func readDeployFile(t *testing.T, name string) string {
	t.Helper()
	return string(testutil.Must(os.ReadFile(filepath.Join("../../deploy", name)))(t))
}

func readManifest(t *testing.T) (services []kubernetesObject, statefulSet kubernetesObject) {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(readDeployFile(t, "statefulset.yaml"))); ; {
		var object kubernetesObject
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return services, statefulSet
		}
		testutil.RequireNoError(t, err)
		switch object.Kind {
		case "Service":
			services = append(services, object)
		case "StatefulSet":
			statefulSet = object
		}
	}
}

func TestManifestHasProductionSettings(t *testing.T) {
	services, statefulSet := readManifest(t)
	for _, service := range services {
		testutil.AssertEqual(t, "ipFamilyPolicy", service.Spec.IPFamilyPolicy, "PreferDualStack")
	}
	pod := statefulSet.Spec.Template.Spec
	resources, sleep := pod.Containers[0].Resources, pod.Containers[0].Lifecycle.PreStop.Sleep.Seconds
	if sleep == 0 || pod.GraceSeconds < sleep+maxShutdownSeconds {
		t.Errorf("preStop sleeps for %d s of a grace period of %d s, expected a sleep and %d s more", sleep, pod.GraceSeconds, maxShutdownSeconds)
	}
	if resources.Requests["cpu"] == "" || resources.Limits["memory"] == "" || resources.Limits["memory"] != resources.Requests["memory"] {
		t.Errorf("resources are %v, expected a CPU request, and a memory request equal to its limit", resources)
	}
}

// buildPodEnvironment returns the variables of the image and then the pod, expanded as Kubernetes does.
func buildPodEnvironment(t *testing.T, c container, fields map[string]string) (variables []string) {
	for _, match := range regexp.MustCompile(`(?m)^ENV (.*)$`).FindAllStringSubmatch(readDeployFile(t, "Dockerfile"), -1) {
		variables = append(variables, strings.Fields(match[1])...)
	}
	var references []string
	for _, variable := range c.Env {
		value := strings.NewReplacer(references...).Replace(variable.Value) + fields[variable.ValueFrom.FieldRef.FieldPath]
		variables, references = append(variables, variable.Name+"="+value), append(references, "$("+variable.Name+")", value)
	}
	return variables
}

func checkProbe(address netip.Addr, probe httpProbe) error {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	url := "http://" + netip.AddrPortFrom(address, probe.HTTPGet.Port).String() + probe.HTTPGet.Path
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s returned %s", url, response.Status)
	}
	return errors.Join(err, response.Body.Close())
}

// The pods' names have only IPv6 records, and only in the form that resolves from every namespace.
func TestStatefulSetStartsAndRecoversFromAnOutage(t *testing.T) {
	r := newNetworkRing(t)
	services, statefulSet := readManifest(t)
	c, pods := statefulSet.Spec.Template.Spec.Containers[0], r.addPeers(3)
	r.Flags = nil
	r.Command = []string{"sh", "-c", `shift 4; exec env "$@" "$0" start`, cluster.BinaryPath()} // drops --listen and --data
	r.requireNoError(os.WriteFile(r.Path("password"), []byte("secret\n"), 0o440))
	for i, p := range pods {
		name := fmt.Sprint("rondo-", i)
		r.requireNoError(cluster.SetHostName(name+"."+statefulSet.Spec.ServiceName+".test.svc", p.Host.IPv6))
		r.requireNoError(os.MkdirAll(filepath.Join(p.Data, "lost+found"), 0o700))
		mounts := strings.NewReplacer("=/data", "="+p.Data, "=/secrets", "="+r.Path(""))
		for _, variable := range buildPodEnvironment(t, c, map[string]string{"metadata.name": name, "metadata.namespace": "test"}) {
			p.Flags = append(p.Flags, mounts.Replace(variable))
		}
	}
	startPods := func() {
		r.requireNoError(cluster.ForEach(pods, (*cluster.Peer).Start))
		for _, p := range pods {
			for _, address := range []netip.Addr{p.Host.IPv4, p.Host.IPv6} {
				r.waitUntil(func() error { return errors.Join(checkProbe(address, c.Liveness), checkProbe(address, c.Readiness)) })
				for _, port := range slices.Concat(services[0].Spec.Ports, services[1].Spec.Ports) {
					r.requireNoError(testutil.Must(net.Dial("tcp", netip.AddrPortFrom(address, port.Port).String()))(t).Close())
				}
			}
		}
		r.waitUntilReady(pods...)
	}

	startPods()
	keys := makeContents(50, "value")
	r.putKeys(pods[0], keys)
	r.requireNoError(cluster.ForEach(pods, (*cluster.Peer).Kill))
	startPods()
	r.verifyRing(keys)
	r.expectOneFounding()
}

func TestSystemdUnit(t *testing.T) {
	analyze, unit := testutil.RequireProgram(t, "systemd-analyze"), readDeployFile(t, "rondo.service")
	if strings.Contains(unit, "%d") {
		t.Errorf("the specifier %%d needs systemd 251, and the unit supports 247")
	}
	path := filepath.Join(t.TempDir(), "rondo.service")
	testutil.RequireNoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(unit, "/usr/local/bin/rondo", cluster.BinaryPath())), 0o644))
	// An unknown setting is only a warning, which names the file.
	if output, err := exec.Command(analyze, "verify", path).CombinedOutput(); err != nil || bytes.Contains(output, []byte("rondo.service")) {
		t.Errorf("systemd-analyze verify: %v\n%s", err, output)
	}
	if output, err := exec.Command(analyze, "security", "--offline=true", "--threshold=20", path).CombinedOutput(); err != nil {
		t.Errorf("systemd-analyze security: %v\n%s", err, output)
	}
}
