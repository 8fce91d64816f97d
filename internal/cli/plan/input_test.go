package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestParseServers(t *testing.T) {
	for text, expected := range map[string]string{
		"2":                    "[{server-0 1} {server-1 1}]",
		"b:11211=2, a,c=0.5":   "[{b:11211 2} {a 1} {c 0.5}]",
		"10.0.0.1":             "[{10.0.0.1 1}]",
		"":                     "use 1 to",
		"0":                    "use 1 to",
		"-5":                   "use 1 to",
		"99999999999999999999": "use 1 to",
		"a,,b":                 "is not NAME",
		"a b":                  "is not NAME",
		"a\x1b[2J":             "is not NAME",
		"a,a=2":                "named twice",
		"10.0.0.2:6379:3":      "write 10.0.0.2:6379=3",
		"[::1]:6379:3":         "write [::1]:6379=3",
		"a:1:2=1,fe80::1:2":    "[{a:1:2 1} {fe80::1:2 1}]",
		"a=0":                  "has weight",
		"a=NaN":                "has weight",
		"a=":                   "has weight",
	} {
		if got := fmt.Sprint(ParseServers(text, "ring")); !strings.Contains(got, expected) {
			t.Errorf("%q gives %s, expected %s", text, got, expected)
		}
	}
}

func FuzzParseServers(f *testing.F) {
	for _, text := range []string{"3", "a,b=2", "h:1=1e-3, 7", "a=,=", "-"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		servers, err := ParseServers(text, "ketama")
		if err != nil || len(servers) > 100 {
			return
		}
		var items []string
		for _, server := range servers {
			items = append(items, fmt.Sprintf("%s=%v", server.Name, server.Weight))
		}
		if again, err := ParseServers(strings.Join(items, ","), "ketama"); !slices.Equal(again, servers) {
			t.Fatalf("%v reads back as %v, %v", servers, again, err)
		}
		if _, err := (Params{Scheme: "ketama", Servers: servers, Add: 1}).ListPoints(t.Context()); err != nil {
			t.Fatalf("%v makes no ring: %v", servers, err)
		}
	})
}

func collectKeys(keys Keys) (list []string) {
	for i := range keys.count {
		list = append(list, keys.keyAt(i))
	}
	return list
}

func TestReadKeys(t *testing.T) {
	longest := strings.Repeat("k", 64<<10)
	keys, err := ReadKeys(strings.NewReader("\ufeffb\r\n\n a \rb\n" + longest + "\r\n\xff"))
	if got := collectKeys(keys); !slices.Equal(got, []string{"b", " a ", longest, "\xff"}) {
		t.Errorf("read %.10q, %v", got, err)
	}
	for text, expected := range map[string]string{"\n \n": "no keys", "a\n" + longest + "long\n": "line 2", "a\x00\n\x00": "UTF-16"} {
		if _, err := ReadKeys(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.10q gives %v, expected an error with %q", text, err, expected)
		}
	}
}

func FuzzReadKeys(f *testing.F) {
	f.Add("a\r\n\nb\na")
	f.Fuzz(func(t *testing.T, text string) {
		keys, err := ReadKeys(strings.NewReader(text))
		list := collectKeys(keys)
		if (err == nil) != (len(list) > 0) {
			t.Fatalf("read %q, %v", list, err)
		}
		for i, key := range list {
			if key == "" || strings.ContainsAny(key, "\r\n") || slices.Contains(list[:i], key) {
				t.Fatalf("read %q", list)
			}
		}
	})
}
