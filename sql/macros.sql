-- Stored in every catalog, so they must stay readable by DuckDB 1.x: no lambdas, no try().

-- A macro's arguments are pasted into its body, where a column named like the caller's would
-- capture them. So the macros read their tables under names that no caller uses.
CREATE OR REPLACE VIEW _chunks AS
SELECT genome AS _genome, contig AS _contig, start_pos AS _start, bases AS _bases FROM sequences;

CREATE OR REPLACE VIEW _extents AS
SELECT genome AS _genome, contig AS _contig, length AS _length, circular AS _circular
FROM contigs WHERE has_sequence;

CREATE OR REPLACE MACRO reverse_complement(bases) AS
    reverse(translate(bases, 'ACGTRYKMBVDHacgtrykmbvdh', 'TGCAYRMKVBHDtgcayrmkvbhd'));

-- Chunk starts are computed, not searched for, so that many windows are read in one hash join.
-- An interval across the origin has one segment for each pass around the contig.
CREATE OR REPLACE MACRO _forward_bases(_genome_name, _contig_name, _from, _to) AS (
    SELECT string_agg(
        substr(_bases, greatest(_low - _start, 0) + 1, _high - greatest(_low, _start) + 1),
        '' ORDER BY _turn, _start
    )
    FROM (
        SELECT *, unnest(range((_low - 1) // 4096 * 4096 + 1, _high + 1, 4096)) AS _start
        FROM (
            SELECT _genome, _contig, _turn,
                greatest(_from - _turn * _length, 1)::BIGINT AS _low,
                least(_to - _turn * _length, _length)::BIGINT AS _high
            FROM _extents, (VALUES (-1), (0), (1)) AS _turns(_turn)
            WHERE _genome = _genome_name AND _contig = _contig_name
                AND _from > CASE WHEN _circular THEN -_length ELSE 0 END
                AND _to <= CASE WHEN _circular THEN 2 * _length ELSE _length END
        )
        WHERE _low <= _high
    )
    JOIN _chunks USING (_genome, _contig, _start)
);

CREATE OR REPLACE MACRO bases(_genome_name, _contig_name, _start_pos, _end_pos, _strand) AS (
    SELECT CASE
        WHEN _strand = '-' THEN reverse_complement(_forward)
        WHEN _strand IN ('+', '.') THEN _forward
    END
    FROM (SELECT _forward_bases(_genome_name, _contig_name, _start_pos, _end_pos) AS _forward)
);

-- url_decode raises on escapes that are not UTF-8, such as the "%de" of "50%deleted". So each
-- such % is doubled, and then written as an escape itself.
CREATE OR REPLACE MACRO _decode_attribute(_text) AS url_decode(replace(regexp_replace(
    _text,
    '(%[0-7][0-9a-f]|%(?:c[2-9a-f]|d[0-9a-f])%[89ab][0-9a-f]'
    || '|%e[1-9a-cef](?:%[89ab][0-9a-f]){2}|%f0%9[0-9a-f](?:%[89ab][0-9a-f]){2})|(%)',
    '\1\2\2',
    'gi'
), '%%', '%25'));

-- The values of every `_key`, without their quotes, joined by commas; null if there are none.
CREATE OR REPLACE MACRO _extract_attribute_values(_text, _key, _separator, _skipped) AS nullif(regexp_replace(
    trim(
        array_to_string(regexp_extract_all(
            ';' || _text,
            '; *' || regexp_escape(_key) || _separator || '("[^"]*"|[^;]*)' || _skipped,
            1
        ), chr(31)),
        chr(31) || ' "'
    ),
    '"? *\x1f+"?', ',', 'g'
), '');

-- Stepping over quoted text is slow, so it is done only where some of it looks like the key.
CREATE OR REPLACE MACRO attribute(_attributes, _key) AS CASE
    WHEN regexp_matches(_attributes, '^[^"]*=') THEN _decode_attribute(_extract_attribute_values(_attributes, _key, ' *= *', ''))
    WHEN regexp_matches(
        _attributes, '^(?:[^"]*"[^"]*")*[^"]*"[^"]*; *' || regexp_escape(_key) || ' '
    ) THEN _extract_attribute_values(_attributes, _key, ' +', '|"[^"]*"')
    ELSE _extract_attribute_values(_attributes, _key, ' +', '')
END;

CREATE OR REPLACE VIEW _names AS
SELECT name AS _name, kind AS _kind, stale AS _stale, (
    SELECT regexp_extract(max(data.summary), '"site_kind": "(\w+)"', 1)
    FROM dependencies JOIN objects AS data ON data.name = dependencies.source
    WHERE dependencies.name = objects.name AND objects.kind = 'signature'
) AS _site_kind
FROM objects;

-- A misspelled name is an error, not an empty result.
CREATE OR REPLACE MACRO _require_object(_object_name, _expected_kind) AS coalesce(
    (SELECT any_value(_name) FROM _names WHERE _name = _object_name AND _kind = _expected_kind),
    error('there is no ' || _expected_kind || ' named ''' || _object_name || '''' || coalesce(
        (SELECT '; that object is of the kind ' || any_value(_kind) FROM _names WHERE _name = _object_name),
        '; `annot list` shows the names'
    ))
);

-- For a query that also reads the dataset of a signature, which must therefore not be stale.
CREATE OR REPLACE MACRO _require_current_signature(_object_name) AS coalesce(
    (SELECT any_value(_name) FROM _names WHERE _name = _require_object(_object_name, 'signature') AND NOT _stale),
    error('''' || _object_name || ''' is stale; select it again first')
);

CREATE OR REPLACE MACRO _get_site_kind(_object_name) AS (
    SELECT any_value(_site_kind) FROM _names WHERE _name = _object_name
);

CREATE OR REPLACE MACRO _require_site_signature(_object_name, _expected_site_kind) AS CASE
    WHEN _get_site_kind(_require_current_signature(_object_name)) = _expected_site_kind THEN _object_name
    ELSE error('''' || _object_name || ''' is not a signature of ' || _expected_site_kind || ' sites')
END;

CREATE OR REPLACE MACRO _as_glob(_codes) AS upper(_codes).replace('U', 'T')
    .replace('R', '[AG]').replace('Y', '[CT]').replace('S', '[CG]').replace('W', '[AT]')
    .replace('K', '[GT]').replace('M', '[AC]').replace('B', '[CGT]').replace('D', '[AGT]')
    .replace('H', '[ACT]').replace('V', '[ACG]').replace('N', '[ACGT]');
