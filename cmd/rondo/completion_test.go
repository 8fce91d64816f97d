package main

import (
	"strings"
	"testing"
)

func TestListCompletions(t *testing.T) {
	for input, expected := range map[string]string{
		"ke":                           "keygen keys",
		"h":                            "help",
		"_":                            "",
		"help st":                      "start status",
		"put k v --if":                 "--if-version --if-absent",
		"keygen -":                     "--help",
		"put -- --if":                  "",
		"put --ttl ":                   "",
		"get ":                         "",
		"start --data ":                completeFilesDirective,
		"start --config=r":             completeFilesDirective,
		"start --log-level d":          "debug",
		"start --memory --log-level=w": "--log-level=warn",
		"import --peer a:1 --json b":   completeFilesDirective,
		"import file ":                 "",
		"sim c":                        "churn costs",
		"completion ":                  "bash zsh fish",
		"frobnicate ":                  "",
		"get --frobnicate=":            "",
	} {
		args := strings.Split(input, " ")
		lines := listCompletions(newApp(), args[:len(args)-1], args[len(args)-1])
		got := joinFormatted(lines, " ", func(line string) string { return strings.Split(line, "\t")[0] })
		if got != expected {
			t.Errorf("%q completes to %q, expected %q", input, got, expected)
		}
	}
}
