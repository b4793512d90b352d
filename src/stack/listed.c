#include "stack/listed.h"

uint8_t listed_merge(const struct stack_scope *scope, const struct raw_sample *raw,
		     struct frame_list *list)
{
	if (raw->user_ip)
		frame_list_add(
			list,
			scope_add_location(scope, scope_find(scope, raw->user_ip), AT_INSTRUCTION),
			SOURCE_IP, REASON_NONE);
	frame_list_add(list, 0, SOURCE_TRUNCATED,
		       raw->is_foreign ? REASON_FOREIGN_CODE : REASON_NOT_RECORDED);
	return 0;
}
