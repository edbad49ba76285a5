"""From raw records to blocks of decoded CSI on one time grid."""
