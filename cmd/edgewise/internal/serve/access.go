package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Access says who may send requests. The zero Access lets in anyone who reaches the server.
type Access struct {
	// Token, if set, must come with each request.
	Token string
	// IsLocal refuses requests that a browser sends for a page of another site.
	// Such a page can reach a server on loopback by pointing its own name there.
	IsLocal bool
	// Host is a further name of this machine, beside localhost.
	Host string
}

// checkSite looks at the headers that a page cannot set.
func (a Access) checkSite(r *http.Request) error {
	if !a.IsLocal {
		return nil
	}
	const advice = "and the server answers only for localhost; see --behind-proxy"
	if r.Host != "" && !a.isOwn(&url.URL{Host: r.Host}) {
		return refuse(http.StatusMisdirectedRequest, "the request is for the host %.60q, %s", r.Host, advice)
	}
	for _, origin := range r.Header.Values("Origin") {
		if site, err := url.Parse(origin); err != nil || !a.isOwn(site) {
			return refuse(http.StatusForbidden, "the request comes from a page of %.60q, %s", origin, advice)
		}
	}
	return nil
}

func (a Access) isOwn(site *url.URL) bool {
	host := strings.TrimSuffix(strings.ToLower(site.Hostname()), ".")
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback()
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || host != "" && strings.EqualFold(host, a.Host)
}

var errNoToken = refuse(http.StatusUnauthorized,
	"the request needs the header Authorization: Bearer TOKEN, with the server's token")

func (a Access) checkToken(r *http.Request) error {
	if a.Token == "" {
		return nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Hashes have one length, so the time does not show the token's.
	given, wanted := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(a.Token))
	if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(given[:], wanted[:]) == 0 {
		return errNoToken
	}
	return nil
}
