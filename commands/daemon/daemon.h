#pragma once

/* `cairn daemon`. argv[0] is the word "daemon". Returns the exit status. */
int daemon_main(int argc, char **argv);
