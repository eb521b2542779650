// Contestant is Edgewise's side of the cases of tests/compare that need the trainer, which only the command's own
// packages may import. The comparison builds it and drives it like the peers' Python processes.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/exchange"
)

// A preparer returns the call to time, and leaves its inputs and results in the request's folder.
type preparer func(context.Context, exchange.Request) (call func() error, reply exchange.Reply, err error)

var preparers = map[string]preparer{
	"train":   prepareTraining,
	"infer":   prepareInference,
	"predict": preparePrediction,
	"fit":     prepareFit,
}

func main() {
	if err := serve(context.Background(), os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, requests io.Reader, replies io.Writer) error {
	decoder := json.NewDecoder(requests)
	var c contestant
	for {
		var request exchange.Request
		err := decoder.Decode(&request)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		reply, err := c.answer(ctx, request)
		if err != nil {
			reply.Error = err.Error()
		}
		if err := json.NewEncoder(replies).Encode(reply); err != nil {
			return err
		}
	}
}

// A contestant holds the call of the case that was prepared last.
type contestant struct{ call func() error }

func (c *contestant) answer(ctx context.Context, request exchange.Request) (reply exchange.Reply, err error) {
	switch request.Action {
	case "cora":
		return reply, saveCora(request.Cora, request.Folder)
	case "time":
		return c.time(request.Seconds)
	}
	prepare := preparers[request.Action]
	if prepare == nil {
		return reply, fmt.Errorf("there is no action %q", request.Action)
	}
	c.call, reply, err = prepare(ctx, request)
	if err != nil {
		return reply, err
	}
	return reply, workload.Settle(c.call)
}

func (c *contestant) time(seconds float64) (reply exchange.Reply, err error) {
	if c.call == nil {
		return reply, errors.New("no case is prepared")
	}
	times, err := workload.Repeat(1, time.Duration(seconds*float64(time.Second)), c.call)
	for _, t := range times {
		reply.Seconds = append(reply.Seconds, t.Seconds())
	}
	return reply, err
}
