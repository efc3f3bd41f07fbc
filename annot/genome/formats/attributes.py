"""The attributes column of GFF3 (`key=value;`) and of GTF and GFF2 (`key "value";`).

The column is stored verbatim. Only the keys that define gene models are parsed at load time.
"""

import re
from collections import defaultdict
from urllib.parse import quote, unquote

import polars as pl

_ATTRIBUTES = pl.col("attributes")
_TYPE = pl.col("type")
# The `attribute` SQL macro uses the same pattern.
_GFF3_SYNTAX_PATTERN = r'^[^"]*='
# For some years, NCBI gave this transcript ID to every CDS that has no transcript.
_PLACEHOLDER_TRANSCRIPT_ID = "unknown_transcript_1"
_RESERVED_CHARACTER = re.compile(r'[\x00-\x1f\x7f%;=&,"]')
# Pattern templates that capture the value of the key `{}`. The GTF pattern skips entire attributes,
# so that it does not match a key within a quoted value.
_GTF_VALUE_TEMPLATE = r'^(?:[^";]*(?:"[^"]*"[^";]*)*;)*? *{} +("[^"]*"|[^;]*)'
_GFF3_VALUE_TEMPLATE = r"(?:^|;) *{} *=([^;]*)"


def escape_attribute(text: str) -> str:
    """Percent-encode `text` for use as a GFF3 attribute key or value."""
    return _RESERVED_CHARACTER.sub(lambda match: quote(match[0], safe=""), text)


def add_hierarchy_columns(rows: pl.DataFrame) -> pl.DataFrame:
    """Add `id`, `parents` and `gene` to feature `rows`. Only GTF rows have a `gene`."""
    is_gff3 = ~has_gtf_syntax(rows)
    if is_gff3.all():
        return _add_gff3_hierarchy(rows)
    if not is_gff3.any():
        return _add_gtf_hierarchy(rows)
    frames = [_add_gff3_hierarchy(rows.filter(is_gff3)), _add_gtf_hierarchy(rows.filter(~is_gff3))]
    return pl.concat(frames).sort("line")


def has_gtf_syntax(rows: pl.DataFrame) -> pl.Series:
    """Return whether the attributes of each of `rows` are in GTF or GFF2 syntax."""
    return ~rows["attributes"].str.contains(_GFF3_SYNTAX_PATTERN)


def convert_attributes_to_gff3(rows: pl.DataFrame) -> pl.DataFrame:
    """Rewrite the GTF attributes of annotation `rows` as GFF3, adding `ID` and `Parent`.

    A parent that is not itself among `rows` is omitted.
    """
    gtf_indices = has_gtf_syntax(rows).arg_true()
    known_ids, converted = set(rows["id"]), []
    for row_id, parents, text in (
        rows[gtf_indices].select("id", "parents", "attributes").iter_rows()
    ):
        values_by_key = defaultdict(
            list,
            ID=[row_id] if row_id else [],
            Parent=[parent for parent in parents if parent in known_ids],
        )
        for key, quoted, unquoted in re.findall(r'([^\s";]+) +(?:"([^"]*)"|([^;]*))', text):
            values_by_key[key].append(quoted or unquoted.strip())
        fields = (
            (escape_attribute(key), ",".join(map(escape_attribute, filter(None, values))))
            for key, values in values_by_key.items()
        )
        converted.append(";".join(f"{key}={values}" for key, values in fields if values))
    if not converted:
        return rows
    return rows.with_columns(rows["attributes"].clone().scatter(gtf_indices, converted))


def extract_attribute(key: str) -> pl.Expr:
    """Return an expression for the value of the attribute `key`, in either syntax.

    The match is not anchored, so `key` must be specific enough not to occur within other text.
    """
    attribute = _ATTRIBUTES.str.extract(rf'{key}(?:=| +"?)[^";]+', 0)
    return attribute.str.strip_prefix(key).str.strip_chars_start('= "')


def has_attribute(key_pattern: str, value_pattern: str) -> pl.Expr:
    """Return an expression for whether `key_pattern` has a value starting with `value_pattern`."""
    return _ATTRIBUTES.str.contains(rf'(?:{key_pattern})(?:=| +"?)(?:{value_pattern})')


def _extract_values(
    attributes: pl.Series, pattern_template: str, affixes: dict[str, tuple[str, str]]
) -> dict[str, pl.Series]:
    """Return the values of each key of `affixes`, with null where a row lacks the key.

    `affixes` gives the text that most files write before and after each key's value. Those files
    also put the key in one of the first two attributes, where a prefix test is several times
    faster than the regular expression `pattern_template`, which is the fallback.
    """
    leading_fields = attributes.str.split_exact(";", 1).struct.unnest()
    values_by_key = {}
    for key, (prefix, suffix) in affixes.items():
        matching_fields = [
            pl.when(field.str.starts_with(prefix), field.str.ends_with(suffix)).then(field)
            for field in map(pl.col, leading_fields.columns)
        ]
        value = pl.coalesce(matching_fields).str.strip_prefix(prefix).str.strip_suffix(suffix)
        values = _trim_values(leading_fields.select(value).to_series())
        null_indices = values.is_null().arg_true()
        fallback = attributes.gather(null_indices).str.extract(pattern_template.format(key))
        values_by_key[key] = (
            values.scatter(null_indices, _trim_values(fallback)) if fallback.count() else values
        )
    return values_by_key


def _trim_values(values: pl.Series) -> pl.Series:
    """Strip quotes, spaces and trailing comments from `values`; an empty value becomes null."""
    if values.str.contains(r'^[ "]|[ "]$| # ').any():
        values = values.str.replace(" # .*", "").str.strip_chars(' "')
    return values.set(values == "", None)


def _percent_decode(values: pl.Series) -> pl.Series:
    escaped = values.filter(values.str.contains("%", literal=True)).unique()
    return values.replace({text: unquote(text) for text in escaped}) if len(escaped) else values


def _add_gff3_hierarchy(rows: pl.DataFrame) -> pl.DataFrame:
    """Derive `id` and `parents` from the `ID` and `Parent` attributes."""
    affixes = {"ID": ("ID=", ""), "Parent": ("Parent=", "")}
    values = _extract_values(rows["attributes"], _GFF3_VALUE_TEMPLATE, affixes)
    parent_text = _add_nonstandard_parents(values["Parent"], values["ID"], rows["attributes"])
    parents = parent_text.str.split(",").fill_null([])
    if parent_text.str.contains("[,%]").any():
        raw_ids = parents.explode().drop_nulls().unique()
        decoded_id = pl.element().replace(raw_ids, _percent_decode(_trim_values(raw_ids)))
        parents = parents.list.eval(decoded_id.drop_nulls())
    return rows.with_columns(
        id=_percent_decode(values["ID"]), parents=parents, gene=pl.lit(None, pl.String)
    )


def _add_nonstandard_parents(
    parents: pl.Series, ids: pl.Series, attributes: pl.Series
) -> pl.Series:
    """Add the parents that GTF converters write as a repeated `Parent` or as `transcript_id`."""
    repeated_indices = (attributes.str.count_matches("Parent=", literal=True) > 1).arg_true()
    if len(repeated_indices):
        matches = attributes.gather(repeated_indices).str.extract_all(
            _GFF3_VALUE_TEMPLATE.format("Parent")
        )
        parents = parents.scatter(
            repeated_indices, matches.list.join(",").str.replace_all(";? *Parent *=", "")
        )
    unlinked_indices = (parents.is_null() & ids.is_null()).arg_true()
    if len(unlinked_indices):
        transcript_ids = attributes.gather(unlinked_indices).str.extract(
            _GFF3_VALUE_TEMPLATE.format("transcript_id")
        )
        parents = parents.scatter(unlinked_indices, _trim_values(transcript_ids))
    return parents


def _add_gtf_hierarchy(rows: pl.DataFrame) -> pl.DataFrame:
    """Derive `id`, `parents` and `gene` from each row's type, `gene_id` and `transcript_id`."""
    affixes = {"gene_id": ('gene_id "', '"'), "transcript_id": (' transcript_id "', '"')}
    values = _extract_values(rows["attributes"], _GTF_VALUE_TEMPLATE, affixes)
    transcript_ids = values["transcript_id"].replace(_PLACEHOLDER_TRANSCRIPT_ID, None)
    rows = rows.with_columns(gene=values["gene_id"], transcript=transcript_ids)
    gene, transcript = pl.col("gene"), pl.col("transcript")
    # AUGUSTUS and GFF1 write a name without a key; WormBase and JGI GFF2 use different keys.
    if (values["gene_id"].is_null() & values["transcript_id"].is_null()).any():
        group_name = _ATTRIBUTES.str.extract(r'^ *([^\s";]+);? *$').replace(".", None)
        gff2_names = [
            _trim_values(rows["attributes"].str.extract(_GTF_VALUE_TEMPLATE.format(key)))
            for key in ("Transcript", "name")
        ]
        rows = rows.with_columns(
            transcript=pl.coalesce(
                transcript, pl.when(gene.is_null()).then(pl.coalesce(group_name, *gff2_names))
            ),
            gene=pl.coalesce(gene, group_name.str.extract(r"^(.+)\.t\d+$")),
        )
    lowercase_types = {name: name.lower() for name in rows["type"].unique()}
    transcript_types = [
        name
        for name, lowercase in lowercase_types.items()
        if lowercase.endswith(("transcript", "rna", "pseudogene"))
    ]
    is_gene = _TYPE.is_in(
        [name for name, lowercase in lowercase_types.items() if lowercase == "gene"]
    )
    is_transcript = _TYPE.is_in(transcript_types) & transcript.is_not_null()
    row_id = (
        pl.when(is_gene).then(pl.coalesce(gene, transcript)).when(is_transcript).then(transcript)
    )
    parent = pl.when(is_transcript).then(gene).when(~is_gene).then(pl.coalesce(transcript, gene))
    return rows.select(
        pl.exclude("gene", "transcript"),
        id=row_id,
        parents=parent.str.split("\t").fill_null([]),
        gene=gene,
    )
