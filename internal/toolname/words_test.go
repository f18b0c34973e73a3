package toolname_test

import (
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/internal/toolname"
)

func TestPlainlyReads(t *testing.T) {
	for want, names := range map[bool]string{
		true: `list_invoices crm-search-contacts getUser s3.ListBuckets GMAIL_FETCH_EMAILS API-retrieve-a-page count whoami
			pods_list slack_list_channels list_directory list_merge_requests get_transfer get-feature-flag order_get
			notion-search show_schema show_tables check_domain_availability get_open_orders`,
		false: `query fetch git_fetch status directory_tree get_or_create_user findOneAndUpdate fetch_then_archive getdel
			search_replace list_append list_merge list_item_for_sale search_index_sync search_campaign_pause
			tag_search_results embed_view mark_read flag_read_status address_list check_in check_item check_off_task
			show_notification get_lock get_new_token get_paid get_并删除 list_nft list_item_complete email_search_results
			search_job_launch validate_payment browse_web`,
	} {
		for name := range strings.FieldsSeq(names) {
			if toolname.PlainlyReads(name) != want {
				t.Errorf("PlainlyReads(%q) = %v", name, !want)
			}
		}
	}
}
