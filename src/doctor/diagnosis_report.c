#include "doctor/diagnosis_report.h"

#include "base/text.h"
#include "output/json_stream.h"

void diagnosis_write_text(FILE *stream, const struct diagnosis *diagnosis)
{
	fputs("lbrstack " LBRSTACK_VERSION " on Linux ", stream);
	text_write(stream, diagnosis->kernel, "");
	fputs(", ", stream);
	text_write(stream, diagnosis->cpu_model, "");
	fprintf(stream, "\nLBR depth %u, perf_event_paranoid %ld\n\n", diagnosis->lbr_depth,
		diagnosis->paranoid_level);
	for (size_t i = 0; i < diagnosis->check_count; i++) {
		const struct check *check = &diagnosis->checks[i];

		fprintf(stream, "  %-3s %-14s ", check->is_ok ? "ok" : "NO", check->id);
		text_write(stream, check->detail, "");
		fputc('\n', stream);
	}
	fprintf(stream, "%s%s\n", diagnosis->check_count ? "\n" : "", diagnosis->verdict);
}

int diagnosis_write_json(FILE *stream, const struct diagnosis *diagnosis, struct error *err)
{
	struct json_stream json = { stream };
	json_t *checks = json_object();

	for (size_t i = 0; i < diagnosis->check_count; i++) {
		const struct check *check = &diagnosis->checks[i];

		checks = json_put(checks, check->id,
				  json_pack("{sb so}", "ok", check->is_ok, "detail",
					    json_text(check->detail)));
	}
	json_stream_value(&json,
			  json_pack("{ss so so si si sb sb sb so ss}", "version", LBRSTACK_VERSION,
				    "kernel", json_text(diagnosis->kernel), "cpu",
				    json_text(diagnosis->cpu_model), "perf_event_paranoid",
				    (int)diagnosis->paranoid_level, "lbr_depth",
				    (int)diagnosis->lbr_depth, "pmu", diagnosis->has_pmu, "bpf",
				    diagnosis->has_bpf, "can_record", diagnosis->can_record,
				    "checks", checks, "verdict", diagnosis->verdict));
	fputc('\n', stream);
	return json_stream_result(&json, err);
}
