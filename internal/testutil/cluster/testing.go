//go:build unix

package cluster

import "testing"

// BindToTest configures the cluster for a test, and closes it when the test ends. An
// unexpected peer exit fails the test, and a failed test prints the logs.
func (c *Cluster) BindToTest(t testing.TB) {
	c.Flags = []string{"--vnodes=2"} // the work of settling grows with the positions
	t.Cleanup(func() {
		if err := c.CheckUnexpectedExits(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Log("\n" + c.Logs())
		}
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
}
