package serve

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/nn"
)

func guarded(t *testing.T, a Access) *Server {
	return start(t, weightedSum(smallGraph(), 0, nn.PredictorConfig{}), Config{Limits: usual, Access: a})
}

var allRoutes = []string{predict, score, rank, addEdges, remove, addNodes, set, "GET /export", "GET /metrics"}

func TestOnlyLocalPagesReachLoopback(t *testing.T) {
	s := guarded(t, Access{IsLocal: true, Host: "Box"})
	for _, host := range []string{
		"localhost", "LOCALHOST.:80", "app.localhost", "127.0.0.1:8080", "[::1]:8080", "box:1",
	} {
		checkWith(t, s, []string{"Host", host, "Origin", "http://" + host}, unchanged)
	}
	for _, host := range []string{
		"other.invalid", "localhost.other.invalid", "127.0.0.1.other.invalid:80", "192.0.2.1", "notlocalhost",
	} {
		for _, route := range append(allRoutes, "GET /healthz") {
			checkWith(t, s, []string{"Host", host}, exchange{route, "{}", 421, "--behind-proxy"})
			checkWith(t, s, []string{"Origin", "https://" + host}, exchange{route, "{}", 403, "--behind-proxy"})
		}
	}
	checkWith(t, s, []string{"Origin", "null"}, exchange{predict, "{}", 403, "null"})
}

func TestATokenGuardsAllButTheStatus(t *testing.T) {
	s := guarded(t, Access{Token: "s3cret"})
	for _, header := range []string{"", "Bearer", "Bearer s3cre", "Bearer s3crets", "Basic s3cret", "s3cret"} {
		for _, route := range allRoutes {
			checkWith(t, s, []string{"Authorization", header}, exchange{route, "{}", 401, "Bearer"})
		}
	}
	check(t, s, exchange{"GET /healthz", "", 200, `{"status":"ok"}`})
	checkWith(t, s, []string{"Authorization", "bearer s3cret"}, unchanged,
		exchange{"GET /healthz", "", 200, `{"status":"ok","hops":1,"nodes":{"user":3},"edges":{"edges":2}}`})
}

func TestUploadsThatStallLeaveRoomForOthers(t *testing.T) {
	limits := usual
	limits.Memory = 64 << 20
	s := fixture(t, nil, limits, nn.PredictorConfig{})
	const uploads = 16
	padding := strings.Repeat(" ", freeBytes+int(limits.uploadShare())/uploads)

	var stalled []*io.PipeWriter
	var handlers sync.WaitGroup
	for range uploads {
		from, to := io.Pipe()
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/predict", from)
		r.Header.Set("Content-Type", "application/json")
		handlers.Go(func() { s.ServeHTTP(httptest.NewRecorder(), r) })
		expect.Must(io.WriteString(to, padding))
		expect.Must(to.Write(nil)) // This returns once the server has come back for more.
		stalled = append(stalled, to)
	}
	long := exchange{predict, padding + unchanged.body, 200, unchanged.answer}
	check(t, s, unchanged, exchange{predict, long.body, 503, "overloaded"})

	for _, to := range stalled {
		expect.NoError(t, to.Close())
	}
	handlers.Wait()
	check(t, s, long)
}
