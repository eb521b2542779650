package main

import (
	"errors"
	"math/rand/v2"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
)

// bank is a made-up data set. An account's own features say nothing: fraud shows
// only in the devices that log in to it, and in who pays it how much.
type bank struct {
	pays, logsIn                *graph.Graph
	accounts, devices, payments *ndarray.Array
	labels                      []int64
}

func newBank(seed uint64) (*bank, error) {
	const numAccounts, numDevices, paymentsEach, loginsEach, oneIn = 2000, 500, 6, 3, 5
	random := rand.New(rand.NewPCG(seed, 0))
	// row draws noise around a level.
	row := func(rows []float32, width int, level float64) []float32 {
		for range width {
			rows = append(rows, float32(level+random.NormFloat64()))
		}
		return rows
	}
	// Every oneIn-th account and device is bad, and a bad account mostly deals with those.
	level := func(n int) float64 { return float64(1 - min(n%oneIn, 1)) }
	partner := func(account, count int) int {
		n := random.IntN(count)
		if level(account) == 1 && random.Float64() < 0.8 {
			n -= n % oneIn
		}
		return n
	}

	b := &bank{}
	var accounts, devices, payments []float32
	var payers, payees, used, users []int
	for device := range numDevices {
		devices = row(devices, deviceWidth, 2*level(device))
	}
	for account := range numAccounts {
		accounts, b.labels = row(accounts, accountWidth, 0), append(b.labels, int64(level(account)))
		for range paymentsEach {
			payers, payees, payments = append(payers, partner(account, numAccounts)), append(payees, account), row(payments, paymentWidth, level(account))
		}
		for range loginsEach {
			used, users = append(used, partner(account, numDevices)), append(users, account)
		}
	}
	var errs [5]error
	b.pays, errs[0] = graph.New(numAccounts, payers, payees)
	b.logsIn, errs[1] = graph.NewBipartite(numDevices, numAccounts, used, users)
	b.accounts, errs[2] = ndarray.From(accounts, numAccounts, accountWidth)
	b.devices, errs[3] = ndarray.From(devices, numDevices, deviceWidth)
	b.payments, errs[4] = ndarray.From(payments, len(payers), paymentWidth)
	return b, errors.Join(errs[:]...)
}

func (b *bank) args() ([]autodiff.Arg, error) {
	labels, err := ndarray.From(b.labels)
	return []autodiff.Arg{
		paysArg: autodiff.GraphArg(b.pays), logsInArg: autodiff.GraphArg(b.logsIn), labelsArg: autodiff.ArrayArg(labels),
		accountsArg: autodiff.ArrayArg(b.accounts).Constant(), devicesArg: autodiff.ArrayArg(b.devices).Constant(),
		paymentsArg: autodiff.ArrayArg(b.payments).Constant(),
	}, err
}
