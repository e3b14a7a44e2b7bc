/* Each command's main function. argv[0] is the command's name. They return the exit status. */
#pragma once

int check_main(int argc, char **argv);
int daemon_main(int argc, char **argv);
/* This one only runs cairn-push, so that cairn itself links no network code. */
int push_main(int argc, char **argv);
int query_main(int argc, char **argv);
int record_main(int argc, char **argv);
int report_main(int argc, char **argv);
int stack_main(int argc, char **argv);
int status_main(int argc, char **argv);
int symbolize_main(int argc, char **argv);
int top_main(int argc, char **argv);
