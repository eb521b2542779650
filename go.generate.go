package edgewise

//go:generate go run ./gen
