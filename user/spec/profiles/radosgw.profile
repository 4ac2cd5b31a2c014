# Ceph's object gateway (radosgw): each S3 request; ceph-client adds its RADOS ops
#
# It reads no header and no query, so no key, signature or token can be recorded.

version 1
match radosgw
service radosgw
instance {} -n --name -i --id

root process_request name=s3_request title="{http.request.method}, bucket {aws.s3.bucket}"

optional mark rgw_parse_url_bucket name=bucket_known if=u64(arg0+8)>0 root.aws.s3.bucket=str(u64(arg0))

mark RGWHandler_REST_Obj_S3::op_get|RGWHandler_REST_Bucket_S3::op_get|RGWHandler_REST_Service_S3::op_get \
	name=verb_known root.http.request.method="GET"
mark RGWHandler_REST_Obj_S3::op_head|RGWHandler_REST_Bucket_S3::op_head|RGWHandler_REST_Service_S3::op_head \
	name=verb_known root.http.request.method="HEAD"
mark RGWHandler_REST_Obj_S3::op_put|RGWHandler_REST_Bucket_S3::op_put \
	name=verb_known root.http.request.method="PUT"
mark RGWHandler_REST_Obj_S3::op_post|RGWHandler_REST_Bucket_S3::op_post \
	name=verb_known root.http.request.method="POST"
mark RGWHandler_REST_Obj_S3::op_delete|RGWHandler_REST_Bucket_S3::op_delete \
	name=verb_known root.http.request.method="DELETE"
mark RGWHandler_REST_Obj_S3::op_options|RGWHandler_REST_Bucket_S3::op_options \
	name=verb_known root.http.request.method="OPTIONS"
