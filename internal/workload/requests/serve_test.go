package requests

import (
	"context"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/workload/exchange"
	"github.com/edgewise/edgewise/model"
)

const exports = "../../../model/testdata/torch2.8"

func preparation(t *testing.T, name, form string) exchange.Request {
	return exchange.Request{
		Action: "prepare", Peer: form, Form: form, Kernel: name, Nodes: 30, Exports: exports, Folder: t.TempDir(),
	}
}

func TestASessionGivesTheResultsOfModelRun(t *testing.T) {
	for _, name := range []string{"molecule", "equivariant", "shop"} {
		var s server
		r := preparation(t, name, SessionRun)
		r.Callers = 2
		reply, err := s.answer(t.Context(), r)
		expect.NoError(t, err)
		if reply.Distance != 0 || len(s.results) != Count {
			t.Errorf("%s has %d results at a distance of %v", name, len(s.results), reply.Distance)
		}
		r.Action = "time"
		_, err = s.answer(t.Context(), r)
		expect.NoError(t, err)
	}
}

func TestAWrongResultShowsInTheDistance(t *testing.T) {
	right := modelService(expect.Must(model.Load(exports + "/sage.pt2")))(1)
	wrong := func(ctx context.Context, request Request) ([]float32, error) {
		out, err := right(ctx, request)
		out[0]++
		return out, err
	}
	service := func(int) Handler { return wrong }
	s := server{packages: map[string]Loader{"sage": func() (Service, error) { return service, nil }}}
	reply, err := s.answer(t.Context(), preparation(t, "sage", GeneratedPackage))
	expect.NoError(t, err)
	if reply.Distance < 1e-3 {
		t.Errorf("the distance is %v", reply.Distance)
	}
}

func TestRequestsDifferInSize(t *testing.T) {
	m := expect.Must(model.Load(exports + "/molecule.pt2"))
	sizes := map[int]bool{}
	for _, request := range expect.Must(Draw(m, "molecule", 30)) {
		sizes[len(request[0].Integers)] = true
	}
	if len(sizes) != Count {
		t.Errorf("the requests have the sizes %v, want %d different ones", sizes, Count)
	}
}
