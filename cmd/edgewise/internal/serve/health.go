package serve

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/edgewise/edgewise/internal/live"
)

// namedSets returns the live graph's kinds and relations by the names that users know.
func (s *Server) namedSets() (kinds, relations map[string]*live.Set) {
	kinds = map[string]*live.Set{}
	relations = map[string]*live.Set{}
	for _, k := range s.schema.kinds {
		kinds[strings.ToValidUTF8(k.name, "?")] = &k.Set
	}
	for _, r := range s.graph.Relations() {
		name := spellings{r.Name, s.schema.naming.Relations[r.Name].Names}.shown()
		relations[strings.ToValidUTF8(name, "?")] = &r.Set
	}
	return kinds, relations
}

type health struct {
	Status string `json:"status"`
	*sizes
}

type sizes struct {
	Hops  int            `json:"hops"`
	Nodes map[string]int `json:"nodes"`
	Edges map[string]int `json:"edges"`
}

// health needs no token, since a load balancer may have none. Without one it tells only the status.
func (s *Server) health(w http.ResponseWriter, r *http.Request) {
	status, answer := http.StatusOK, health{Status: "ok"}
	if s.isBroken.Load() {
		status = http.StatusServiceUnavailable
		answer.Status = brokenStatus
	}
	if s.access.checkToken(r) == nil {
		kinds, relations := s.namedSets()
		answer.sizes = &sizes{s.predictor.Load().Hops(), s.sizesOf(kinds), s.sizesOf(relations)}
	}
	text, _ := json.Marshal(answer) // Strings and integers always have a form.
	reply(w, status, text)
}

func (s *Server) sizesOf(sets map[string]*live.Set) map[string]int {
	counts := map[string]int{}
	for name, set := range sets {
		counts[name] = s.graph.Size(set)
	}
	return counts
}
