#include "base/clock.h"
#include "base/log.h"
#include "cli/capture_arguments.h"
#include "cli/command.h"
#include "cli/filter_arguments.h"
#include "cli/symbol_arguments.h"
#include "serve/http.h"
#include "serve/sampler.h"

#define DEFAULT_ADDRESS "127.0.0.1:7117"
#define DEFAULT_WINDOW (300 * NS_PER_SECOND)
#define ALWAYS_ON_FREQUENCY 19
#define ALWAYS_ON_SLEEP_PERIOD (10 * NS_PER_MS)

enum {
	OPTION_LISTEN = 0x700,
	OPTION_TOKEN_FILE,
	OPTION_TLS_CERT,
	OPTION_TLS_KEY,
	OPTION_WINDOW,
	OPTION_INLINE,
};

struct serve_arguments {
	struct capture_arguments capture;
	struct symbol_arguments symbols;
	struct sampler_options sampler;
	union address address;
	struct secret_paths secrets;
	bool wants_inlines;
};

static const struct argp_option options[] = {
	{ "listen", OPTION_LISTEN, "ADDRESS:PORT", 0,
	  "Where to listen (" DEFAULT_ADDRESS "); any but loopback needs --token-file" },
	{ "token-file", OPTION_TOKEN_FILE, "FILE", 0, "Demand the bearer token in this file" },
	{ "tls-cert", OPTION_TLS_CERT, "FILE", 0, "Serve HTTPS with this certificate, in PEM" },
	{ "tls-key", OPTION_TLS_KEY, "FILE", 0, "The certificate's key" },
	{ "window", OPTION_WINDOW, "DURATION", 0, "How far back the flame graph looks (5m)" },
	{ "inline", OPTION_INLINE, NULL, 0,
	  "Read debug information, for lines and inlined functions; it costs memory" },
	{ 0 },
};

static void check_arguments(const struct argp_state *state, const struct serve_arguments *arguments)
{
	const struct secret_paths *secrets = &arguments->secrets;

	if (!arguments->capture.has_target)
		argp_error(state,
			   "name a target: -a, -p PID, --comm NAME, --cgroup PATH or -- COMMAND");
	if (!secrets->certificate != !secrets->key)
		argp_error(state, "--tls-cert and --tls-key go together");
	if (!secrets->token && !address_is_loopback(&arguments->address))
		argp_error(
			state,
			"other machines could read the profiles at that address; add --token-file");
}

static void fill_in_defaults(struct serve_arguments *arguments)
{
	struct capture_options *capture = &arguments->capture.options;
	struct display_options *display = &arguments->sampler.view.display;
	const bool has_rate = capture->mode != MODE_OFF_CPU && !capture->memory &&
			      (capture->events.count || !capture->probes.count);

	if (has_rate && !capture->frequency && !capture->period)
		capture->frequency = ALWAYS_ON_FREQUENCY;
	if (capture->mode != MODE_ON_CPU && !capture->locks && !arguments->capture.has_sleep_period)
		capture->sleeps.period = ALWAYS_ON_SLEEP_PERIOD;
	symbol_arguments_apply(&arguments->symbols, display);
	arguments->sampler.naming =
		arguments->wants_inlines || display->lines ? NAMED_BY_DEBUG_INFO : NAMED_BY_SYMBOL;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct serve_arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->capture;
		state->child_inputs[1] = &arguments->sampler.view.filter;
		state->child_inputs[2] = &arguments->symbols;
		arguments->capture.takes_no_files = true;
		arguments->sampler.window = DEFAULT_WINDOW;
		address_parse(DEFAULT_ADDRESS, &arguments->address);
		return 0;
	case OPTION_LISTEN:
		if (!address_parse(text, &arguments->address))
			argp_error(
				state,
				"--listen takes a numeric address and a port, such as " DEFAULT_ADDRESS
				" or [::1]:7117, not \"%s\"",
				text);
		return 0;
	case OPTION_TOKEN_FILE:
		arguments->secrets.token = text;
		return 0;
	case OPTION_TLS_CERT:
		arguments->secrets.certificate = text;
		return 0;
	case OPTION_TLS_KEY:
		arguments->secrets.key = text;
		return 0;
	case OPTION_WINDOW:
		if (!parse_duration(text, NS_PER_SECOND, &arguments->sampler.window) ||
		    arguments->sampler.window < NS_PER_SECOND)
			argp_error(state, "--window takes a duration of 1s or more, not \"%s\"",
				   text);
		return 0;
	case OPTION_INLINE:
		arguments->wants_inlines = true;
		return 0;
	case ARGP_KEY_SUCCESS:
		check_arguments(state, arguments);
		fill_in_defaults(arguments);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_child children[] = {
	{ &capture_argp, 0, NULL, 1 },
	{ &filter_argp, 0, "Filters:", 11 },
	{ &symbol_argp, 0, "Names:", 12 },
	{ 0 },
};

static const struct argp parser = {
	options,
	parse_option,
	"TARGET",
	"Samples all the time, at 19 Hz unless -F or -c says otherwise, and serves the profiles over HTTP.\v"
	"Paths:\n"
	"  /debug/pprof/profile?seconds=N   the next N seconds (30), as pprof\n"
	"  /debug/pprof/compact?seconds=N   the same, within a collector's limits\n"
	"  /metrics                         for Prometheus\n"
	"  /healthz                         200 while sampling works\n"
	"  /                                a flame graph of the last minutes\n\n"
	"Examples:\n"
	"  lbrstack serve -a\n"
	"  go tool pprof 'http://" DEFAULT_ADDRESS "/debug/pprof/profile?seconds=10'\n"
	"  lbrstack serve -a --listen :7117 --token-file /etc/lbrstack/token",
	children,
};

static void announce(const struct serve_arguments *arguments)
{
	char address[ADDRESS_TEXT_SIZE];

	if (!arguments->secrets.key && !address_is_loopback(&arguments->address))
		log_notice(
			"the token and the profiles travel in the clear; --tls-cert and --tls-key encrypt them");
	log_notice("serving on %s://%s/", arguments->secrets.key ? "https" : "http",
		   address_format(&arguments->address, address));
}

static int sample(const struct serve_arguments *arguments, struct http *http,
		  struct exchange *exchange, struct error *err)
{
	struct session *session = NULL;
	int result = session_open_live(&arguments->capture.options, &arguments->symbols.options,
				       &session, err);

	if (result >= 0)
		result = http_start(http, err);
	if (result >= 0) {
		stop_session_on_signals(session);
		announce(arguments);
		result = sampler_run(session, &arguments->sampler, exchange, err);
		stop_session_on_signals(NULL);
	}
	if (result >= 0)
		command_sum_up(session);
	session_free(session);
	return result;
}

static int run(struct serve_arguments *arguments, struct error *err)
{
	const struct patience patience = { .for_request = 5 * NS_PER_SECOND,
					   .for_taking_answer = 30 * NS_PER_SECOND };
	AUTO(secrets_deinit) struct secrets secrets = { 0 };
	AUTO(exchange_deinit) struct exchange exchange;
	AUTO(http_release) struct http *http = NULL;
	int result = exchange_init(&exchange, err);

	if (result >= 0)
		result = secrets_load(&secrets, &arguments->secrets, err);
	if (result >= 0)
		result = http_new(&arguments->address, &secrets, patience, &exchange, &http, err);
	return result < 0 ? result : sample(arguments, http, &exchange, err);
}

int command_serve(int argc, char **argv)
{
	struct serve_arguments arguments = { 0 };
	struct error err;
	const int result = argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &arguments)
				   ? error_no_memory(&err)
				   : run(&arguments, &err);

	capture_arguments_deinit(&arguments.capture);
	symbol_arguments_deinit(&arguments.symbols);
	filter_deinit(&arguments.sampler.view.filter);
	return result < 0 ? command_fail(&err) : EXIT_SUCCESS;
}
