// Package order chooses the order in which the vertices of a graph are
// eliminated, and works out the tree of cliques that an order gives. An order
// depends on the graph and a seed alone, never on the threads.
package order
