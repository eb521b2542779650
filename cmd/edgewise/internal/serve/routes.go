package serve

import (
	"context"
	"net/http"
	"time"

	"github.com/edgewise/edgewise/internal/serving"
)

const healthPath = "/healthz"

func (s *Server) addRoutes() {
	s.route("POST /predict", s.predicting, s.computing(s.predict))
	s.route("POST /score", s.predicting, s.computing(s.score))
	s.route("POST /rank", s.predicting, s.computing(s.rank))
	s.route("POST /edges", s.updating, s.changing(s.addEdges))
	s.route("DELETE /edges", s.updating, s.changing(s.removeEdges))
	s.route("POST /edges/remove", s.updating, s.changing(s.removeEdges))
	s.route("POST /nodes", s.updating, s.changing(s.addNodes))
	s.route("POST /features", s.updating, s.changing(s.setFeatures))
	s.mux.HandleFunc("GET /export", s.export)
	s.mux.HandleFunc("GET "+healthPath, s.health)
	s.mux.Handle("GET /metrics", s.metrics.handler)
}

// ServeHTTP checks who is asking before it reads anything.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := s.access.checkSite(r)
	if err == nil && r.URL.Path != healthPath {
		err = s.access.checkToken(r)
	}
	if err != nil {
		replyError(w, err)
		return
	}
	s.mux.ServeHTTP(w, r)
}

// A handler answers a request's body with JSON.
type handler func(ctx context.Context, header http.Header, text []byte) ([]byte, error)

func (s *Server) route(pattern string, g *gate, handle handler) {
	observe := s.metrics.observer(pattern)
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		answer, err := s.answer(w, r, g, handle)
		if err != nil {
			observe(replyError(w, err), start)
			return
		}
		observe(http.StatusOK, start)
		reply(w, http.StatusOK, answer)
	})
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, g *gate, handle handler) ([]byte, error) {
	u := &upload{budget: &s.uploadBudget}
	defer u.release()
	text, err := s.receive(w, r, u)
	if err != nil {
		return nil, err
	}

	if err := g.enter(); err != nil {
		return nil, err
	}
	defer g.leave()
	ctx, cancel := context.WithTimeout(r.Context(), s.limits.Timeout)
	defer cancel()
	return handle(ctx, r.Header, text)
}

func (s *Server) computing(compute func(context.Context, *serving.Predictor, []byte) ([]byte, error)) handler {
	return func(ctx context.Context, _ http.Header, text []byte) ([]byte, error) {
		if err := s.predicting.acquire(ctx); err != nil {
			return nil, err
		}
		defer s.predicting.release()
		s.latestPrediction.Store(int64(time.Since(s.started)))
		return compute(ctx, s.predictor.Load(), text)
	}
}

func (s *Server) changing(parse updateParser) handler {
	return func(ctx context.Context, header http.Header, text []byte) ([]byte, error) {
		u, err := s.parseUpdate(ctx, parse, text)
		if err != nil {
			return nil, err
		}
		u.receipt, err = receiptFor(header, u)
		if err != nil {
			return nil, err
		}
		if err := s.submit(ctx, u); err != nil {
			return nil, err
		}
		return u.answer()
	}
}

// parseUpdate has a worker only while it uses a core, and not while the update waits for the disk.
func (s *Server) parseUpdate(ctx context.Context, parse updateParser, text []byte) (*update, error) {
	if err := s.updating.acquire(ctx); err != nil {
		return nil, err
	}
	defer s.updating.release()
	return parse(text)
}
