// Package internal holds the source of the packages that the generator copies into a user's tree.
package internal

import "embed"

// Source has a folder for each package. It includes their tests, which are not copied.
//
//go:embed abi/*.go dtype/*.go half/*.go index/*.go sched/*.go tiling/*.go topology/*.go kit/*.go kit/kitop/*.go kit/kittest/*.go
var Source embed.FS
