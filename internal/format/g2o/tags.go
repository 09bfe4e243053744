package g2o

import (
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/pose"
)

// sort is a sort of vertex.
type sort struct {
	space factornode.Space
	tag   string
	// fields names its coordinates, which are also those of a measurement that ends at one.
	fields string
}

var sorts = [...]sort{
	{factornode.SE2(), "VERTEX_SE2", "x, y, an angle"},
	{factornode.Real(2), "VERTEX_XY", "x, y"},
	{factornode.SE3(), "VERTEX_SE3:QUAT", "x, y, z, a quaternion"},
	{factornode.Real(3), "VERTEX_TRACKXYZ", "x, y, z"},
}

func sortOf(space factornode.Space) int {
	return slices.IndexFunc(sorts[:], func(s sort) bool { return s.space == space })
}

// edgeTags has, for each geometry, the tag of g2o's plain edge.
var edgeTags = [pose.Geometries]string{pose.Planar: "EDGE_SE2", pose.Sighting: "EDGE_SE2_XY", pose.Spatial: "EDGE_SE3:QUAT"}

type role uint8

const (
	vertexLine role = iota
	edgeLine
	// priorLine measures one vertex from the origin of the world.
	priorLine
	// switchableLine is an edge that the file itself doubts.
	switchableLine
	// mountLine gives the pose of a sensor on the robot.
	mountLine
	fixLine
	// switchLine belongs to a switchable edge, and is only repeated in the solution.
	switchLine
	ignoredLine
)

// tag says how a line is read.
type tag struct {
	role role
	// geometry is that of an edge. A vertex or a mount is like the second end of one.
	geometry pose.Geometry
	// mounts counts the ids of mounts that follow those of the vertices.
	mounts int
	// dialect is nil if the numbers are g2o's own.
	dialect *dialect
	// onPosition tells that a prior measures a position alone, be it that of a pose or of a point.
	onPosition bool
	// ownIDs tells that the ids of points may be those of poses too.
	ownIDs bool
}

var tags = map[string]*tag{
	"VERTEX_SE2":      {geometry: pose.Planar},
	"VERTEX2":         {geometry: pose.Planar},
	"VERTEX":          {geometry: pose.Planar},
	"VERTEX_XY":       {geometry: pose.Sighting},
	"VERTEX_SE3:QUAT": {geometry: pose.Spatial},
	"VERTEX3":         {geometry: pose.Spatial, dialect: &eulerVertex},
	"VERTEX_TRACKXYZ": {geometry: pose.SpatialSighting},

	"EDGE_SE2":                {role: edgeLine, geometry: pose.Planar},
	"EDGE2":                   {role: edgeLine, geometry: pose.Planar, dialect: &toroEdge},
	"EDGE":                    {role: edgeLine, geometry: pose.Planar, dialect: &toroEdge},
	"ODOMETRY":                {role: edgeLine, geometry: pose.Planar, dialect: &odometry},
	"EDGE_SE2_OFFSET":         {role: edgeLine, geometry: pose.Planar, mounts: 2},
	"EDGE_SE2_XY":             {role: edgeLine, geometry: pose.Sighting},
	"LANDMARK":                {role: edgeLine, geometry: pose.Sighting, dialect: &landmark, ownIDs: true},
	"EDGE_SE2_POINTXY_OFFSET": {role: edgeLine, geometry: pose.Sighting, mounts: 1},
	"BR":                      {role: edgeLine, geometry: pose.Polar, dialect: &bearingAndRange, ownIDs: true},
	"EDGE_BEARING_SE2_XY":     {role: edgeLine, geometry: pose.Polar, dialect: &bearing},
	"EDGE_SE3:QUAT":           {role: edgeLine, geometry: pose.Spatial},
	"EDGE3":                   {role: edgeLine, geometry: pose.Spatial, dialect: &eulerEdge},
	"EDGE_SE3_OFFSET":         {role: edgeLine, geometry: pose.Spatial, mounts: 2},
	"EDGE_SE3_TRACKXYZ":       {role: edgeLine, geometry: pose.SpatialSighting, mounts: 1},
	// RTAB-Map writes a marker's pose so, with a quaternion.
	"EDGE_SE3": {role: edgeLine, geometry: pose.Spatial},

	"EDGE_PRIOR_SE2":      {role: priorLine, geometry: pose.Planar},
	"EDGE_PRIOR_SE2_XY":   {role: priorLine, geometry: pose.Sighting, onPosition: true},
	"EDGE_PRIOR_XY":       {role: priorLine, geometry: pose.Sighting, onPosition: true},
	"EDGE_SE3_PRIOR":      {role: priorLine, geometry: pose.Spatial, mounts: 1},
	"EDGE_SE3_XYZ_PRIOR":  {role: priorLine, geometry: pose.SpatialSighting, onPosition: true, mounts: 1},
	"EDGE_POINTXYZ_PRIOR": {role: priorLine, geometry: pose.SpatialSighting, onPosition: true},
	"EDGE_SE3_PRIORXYZ":   {role: priorLine, geometry: pose.SpatialSighting, onPosition: true},
	"EDGE_SE3_PRIORXY":    {role: priorLine, geometry: pose.SpatialSighting, onPosition: true, dialect: &withoutHeight},

	"EDGE_SE2_SWITCHABLE": {role: switchableLine, geometry: pose.Planar},
	"EDGE_SE2_MAXMIX":     {role: switchableLine, geometry: pose.Planar},
	"EDGE_SE3_SWITCHABLE": {role: switchableLine, geometry: pose.Spatial},
	"EDGE_SE3_MAXMIX":     {role: switchableLine, geometry: pose.Spatial},
	"VERTEX_SWITCH":       {role: switchLine},
	"EDGE_SWITCH_PRIOR":   {role: switchLine},

	"PARAMS_SE2OFFSET": {role: mountLine, geometry: pose.Planar},
	"PARAMS_SE3OFFSET": {role: mountLine, geometry: pose.Spatial},
	"FIX":              {role: fixLine},

	"EQUIV":                    {role: ignoredLine},
	"ROBOTLASER1":              {role: ignoredLine},
	"VERTEX_TAG":               {role: ignoredLine},
	"VERTEX_ELLIPSE":           {role: ignoredLine},
	"PARAMS_CAMERACALIB":       {role: ignoredLine},
	"PARAMS_CAMERAPARAMETERS":  {role: ignoredLine},
	"PARAMS_STEREOCAMERACALIB": {role: ignoredLine},
}
