// Package prism starts Beam's local runner so that only this machine can reach it.
//
// Beam's own constructor listens on all interfaces, and whoever reaches that port can have it run any command. It has
// no option for the address, and its package is internal. So this one puts the same server together by reflection.
// That ties it to Beam's version: after a change, Start fails if the server's fields are no longer those below.
package prism

import (
	"errors"
	"log/slog"
	"math"
	"net"
	"reflect"
	"time"
	"unsafe"

	jobpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/jobmanagement_v1"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism" // It links the server.
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
)

//go:linkname runPipeline github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism/internal.RunPipeline
func runPipeline(job unsafe.Pointer)

//go:linkname newMultiplexer github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism/internal/worker.NewMultiplexW
func newMultiplexer(net.Listener, *grpc.Server, *slog.Logger) unsafe.Pointer

//go:linkname typesByString reflect.typesByString
func typesByString(name string) []unsafe.Pointer

type services interface {
	jobpb.JobServiceServer
	jobpb.ArtifactStagingServiceServer
	jobpb.ArtifactRetrievalServiceServer
}

var errVersion = errors.New("this version of Beam has another Prism than the one that can be bound to localhost")

// Start returns the endpoint of a job server on the loopback interface, which runs until the process ends.
func Start() (endpoint string, err error) {
	server, err := newServer()
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", "localhost:0")
	if err != nil {
		return "", err
	}
	pings := keepalive.EnforcementPolicy{MinTime: 20 * time.Second, PermitWithoutStream: true}
	rpc := grpc.NewServer(grpc.MaxRecvMsgSize(math.MaxInt32), grpc.KeepaliveEnforcementPolicy(pings))

	field := func(name string) reflect.Value {
		f := server.Elem().FieldByName(name)
		return reflect.NewAt(f.Type(), unsafe.Pointer(f.UnsafeAddr())).Elem()
	}
	field("lis").Set(reflect.ValueOf(listener))
	field("server").Set(reflect.ValueOf(rpc))
	field("logger").Set(reflect.ValueOf(slog.Default()))
	field("jobs").Set(reflect.MakeMap(field("jobs").Type()))
	field("artifacts").Set(reflect.MakeMap(field("artifacts").Type()))
	field("mw").Set(reflect.NewAt(field("mw").Type().Elem(), newMultiplexer(listener, rpc, slog.Default())))
	*(*func(unsafe.Pointer))(field("execute").Addr().UnsafePointer()) = runPipeline

	jobs := server.Interface().(services)
	jobpb.RegisterJobServiceServer(rpc, jobs)
	jobpb.RegisterArtifactStagingServiceServer(rpc, jobs)
	jobpb.RegisterArtifactRetrievalServiceServer(rpc, jobs)
	go rpc.Serve(listener) //nolint:errcheck // A job that cannot connect says so.
	return listener.Addr().String(), nil
}

// newServer returns a pointer to a zero one.
func newServer() (reflect.Value, error) {
	types := typesByString("*jobservices.Server")
	if len(types) != 1 {
		return reflect.Value{}, errVersion
	}
	// An interface is its type and then its value, which is a nil pointer here.
	words := [2]unsafe.Pointer{types[0], nil}
	server := reflect.New(reflect.TypeOf(*(*any)(unsafe.Pointer(&words))).Elem())

	const known = "lis server mu index jobs idleTimer terminatedJobCount idleTimeout cancelFn logger execute " +
		"artifacts artifactsMu mw "
	names := ""
	for field := range server.Type().Elem().Fields() {
		if !field.Anonymous {
			names += field.Name + " "
		}
	}
	if _, serves := server.Interface().(services); !serves || names != known {
		return reflect.Value{}, errVersion
	}
	return server, nil
}
