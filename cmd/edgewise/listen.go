package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/serve"
)

// listening holds the flags that say where a server listens, and whom it answers.
type listening struct {
	address, tokenFile string
	isBehindProxy      bool
	// resolved is the address that the rules of access were chosen for.
	resolved *net.TCPAddr
}

const tokenVariable = "EDGEWISE_TOKEN"

func (l *listening) addListenFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&l.address, "listen", "localhost:8080", "address to serve on; any but loopback needs a token")
	flags.StringVar(&l.tokenFile, "token-file", "",
		"file with the bearer token that requests need (default: $"+tokenVariable+")")
	flags.BoolVar(&l.isBehindProxy, "behind-proxy", false,
		"something in front checks who may send requests, so need no token, and take any Host and Origin")
}

func (l *listening) access() (a serve.Access, err error) {
	if l.address == "" { // That would be every interface.
		return a, errors.New("--listen is empty, want an address like localhost:8080")
	}
	if l.resolved, err = net.ResolveTCPAddr("tcp", l.address); err != nil {
		return a, fmt.Errorf("--listen: %w", err)
	}
	if a.Token, err = l.token(); err != nil {
		return a, err
	}

	switch {
	case l.isBehindProxy:
	case l.resolved.IP.IsLoopback():
		a.IsLocal = true
		a.Host, _, err = net.SplitHostPort(l.address)
	case a.Token == "":
		err = fmt.Errorf("other machines can reach %s, so give a token with --token-file or %s, "+
			"or --behind-proxy if something in front checks the requests", l.address, tokenVariable)
	}
	return a, err
}

// token returns "" if there is none. No message shows the token.
func (l *listening) token() (string, error) {
	source, text := tokenVariable, os.Getenv(tokenVariable)
	if l.tokenFile != "" {
		content, err := os.ReadFile(l.tokenFile)
		if err != nil {
			return "", fmt.Errorf("--token-file: %w", err)
		}
		source, text = l.tokenFile, string(content)
	} else if text == "" {
		return "", nil
	}

	token := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s must hold a token of one word in ASCII", source)
	}
	return token, nil
}

func (l *listening) listen(ctx context.Context) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", l.resolved.String())
}
