async def test_rare_and_common_reference_prefixes_find_the_same_way(yard):
    await yard.put("/queues/q")
    references = ["rare-2", "rare-1", *(f"common-{n}" for n in range(1100))]
    await yard.post("/queues/q/items/batch", items=[{"reference": each} for each in references])
    await yard.post("/queues/q/claim")

    async def found(**filters):
        return [item["reference"] for item in await yard.all("/items", **filters)]

    assert await found(reference_prefix="rare") == references[:2]
    assert await found(reference_prefix="rare", order="newest") == ["rare-1", "rare-2"]
    assert await found(reference_prefix="rare", status="new") == ["rare-1"]
    assert await found(reference_prefix="common") == references[2:]
    assert await found(reference_prefix="none") == []
