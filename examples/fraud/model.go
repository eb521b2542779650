package main

import (
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/nn"
)

const (
	accountWidth, deviceWidth, paymentWidth = 4, 3, 2
	hidden, heads, classes                  = 16, 2, 2
)

var (
	pays   = nn.Relation{Src: "account", Name: "pays", Dst: "account"}
	logsIn = nn.Relation{Src: "device", Name: "logs_in", Dst: "account"}
)

// The places of the program's arguments.
const (
	paysArg = iota
	logsInArg
	accountsArg
	devicesArg
	paymentsArg
	labelsArg
)

// model has the tensors of the PyG module in testdata/make_fixture.py.
type model struct {
	layers map[nn.Relation]func(*nn.Scope, nn.Input) autodiff.Value
	norm   nn.BatchNorm
	head   nn.Linear
}

func newModel(store *nn.Store) model {
	conv := store.Sub("conv")
	return model{
		layers: map[nn.Relation]func(*nn.Scope, nn.Input) autodiff.Value{
			pays:   nn.NewGAT(conv.Sub(pays.HeteroConv()), nn.GATConfig{In: accountWidth, EdgeIn: paymentWidth, Out: hidden / heads, Heads: heads}).Forward,
			logsIn: nn.NewSAGE(conv.Sub(logsIn.HeteroConv()), nn.SAGEConfig{In: deviceWidth, DstIn: accountWidth, Out: hidden}).Forward,
		},
		norm: nn.NewBatchNorm(store.Sub("norm.module"), nn.NormConfig{Width: hidden}),
		head: nn.NewLinear(store.Sub("head"), nn.LinearConfig{In: hidden, Out: classes}),
	}
}

// logits adds up what each relation says of an account.
func (m model) logits(s *nn.Scope) autodiff.Value {
	accounts := s.Arg(accountsArg)
	inputs := map[nn.Relation]nn.Input{
		pays:   {Graph: s.Graph(paysArg), Src: accounts, Edge: s.Arg(paymentsArg)},
		logsIn: {Graph: s.Graph(logsInArg), Src: s.Arg(devicesArg), Dst: accounts},
	}
	sum := autodiff.Scalar(0)
	for _, relation := range []nn.Relation{pays, logsIn} {
		sum = sum.Add(m.layers[relation](s, inputs[relation]))
	}
	return m.head.Forward(s, m.norm.Forward(s, sum).ReLU())
}

func (m model) loss(s *autodiff.Scope) autodiff.Value {
	return nn.CrossEntropy(m.logits(nn.Training(s)), s.Arg(labelsArg))
}

func (m model) predict(s *autodiff.Scope) autodiff.Value { return m.logits(nn.Inference(s)) }
