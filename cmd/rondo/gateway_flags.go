package main

import (
	"crypto/tls"
	"strings"
	"unicode"

	"github.com/urfave/cli/v3"
)

// gatewayAddrs are the gateways' listen addresses. An empty address disables its gateway.
type gatewayAddrs struct{ http, resp string }

func newGatewayFlags(defaults gatewayAddrs, envSource func(flag string) cli.ValueSourceChain) []cli.Flag {
	flag := func(name, defaultText, usage string) cli.Flag {
		return &cli.StringFlag{Name: name, Sources: envSource(name), DefaultText: defaultText, Usage: usage}
	}
	return []cli.Flag{
		flag("http", defaults.http, "serve HTTP and the dashboard on `HOST:PORT`"),
		flag("resp", defaults.resp, "serve Redis clients on `HOST:PORT`"),
		flag("password-file", "", "read the gateways' password from `FILE`; needed for them beyond loopback"),
		&cli.BoolFlag{
			Name: "allow-no-password", Sources: envSource("allow-no-password"),
			Usage: "let the gateways of a ring with a ring key serve data without a password, on loopback",
		},
		flag("tls-cert-file", "", "have the gateways speak TLS, with the PEM certificate chain in `FILE`"),
		flag("tls-key-file", "", "read the certificate's PEM key from `FILE`"),
	}
}

func readGatewayPassword(c *cli.Command) (string, error) {
	if !c.IsSet("password-file") {
		return "", nil
	}
	text, err := readFlagFile(c, "password-file")
	if err != nil {
		return "", err
	}
	password := strings.TrimSpace(string(text))
	if password == "" || strings.ContainsFunc(password, unicode.IsControl) {
		return "", usageErrorf("--password-file %s must hold the password as one line of text", c.String("password-file"))
	}
	return password, nil
}

func loadGatewayTLS(c *cli.Command) (*tls.Config, error) {
	switch {
	case c.IsSet("tls-cert-file") != c.IsSet("tls-key-file"):
		return nil, usageErrorf("TLS needs both --tls-cert-file and --tls-key-file")
	case !c.IsSet("tls-cert-file"):
		return nil, nil
	}
	chain, err := readFlagFile(c, "tls-cert-file")
	if err != nil {
		return nil, err
	}
	key, err := readFlagFile(c, "tls-key-file")
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, usageErrorf("--tls-cert-file and --tls-key-file: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}
