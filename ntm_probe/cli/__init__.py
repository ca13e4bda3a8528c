"""The command line. Every command is a thin call of the public function of the same name."""
